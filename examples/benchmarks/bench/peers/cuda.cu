// The workloads in CUDA C++. The Rust module of the same name describes each.
#include "peer.h"
#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <cub/block/block_reduce.cuh>
#include <cuda.h>

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "error: the CUDA peer failed: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

static const cudaStream_t stream = [] {
    cudaStream_t created;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
    return created;
}();

void* peer_allocate(size_t bytes) {
    void* memory;
    check(cudaMalloc(&memory, bytes));
    return memory;
}

void peer_free(void* memory) { check(cudaFree(memory)); }

void peer_wait() {
    check(cudaGetLastError());
    check(cudaStreamSynchronize(stream));
}

void peer_upload(void* to, const void* from, size_t bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream));
}

void peer_download(void* to, const void* from, size_t bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream));
    peer_wait();
}

constexpr int BLOCK = 256, TILE = 16;

static unsigned blocks(size_t items, size_t size = BLOCK) { return (items + size - 1) / size; }

#define FLOATS(index) static_cast<float*>(arrays[index])
#define WORDS(index) static_cast<uint32_t*>(arrays[index])

__global__ void empty(uint32_t* flag) { *flag = 1; }

// The driver's own call, with nothing around it.
PEER_KERNEL(empty) {
    static decltype(&cuLaunchKernel) launch;
    static cudaFunction_t function;
    if (!launch) {
        check(cudaGetDriverEntryPointByVersion("cuLaunchKernel", (void**)&launch, 12000, cudaEnableDefault));
        check(cudaGetFuncBySymbol(&function, (const void*)empty));
    }
    void* arguments[] = {(void*)&arrays[0]};
    check((cudaError_t)launch(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

__global__ void saxpy(int n, float a, const float* __restrict__ x, float* __restrict__ y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

PEER_KERNEL(saxpy) { saxpy<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], 0.5f, FLOATS(0), FLOATS(1)); }

__device__ float normal_cdf(float x) { return 0.5f + 0.5f * erff(x * 0.70710678f); }

__global__ void black_scholes(int n, const float* __restrict__ spot, const float* __restrict__ strike,
                              const float* __restrict__ years, float* __restrict__ call, float* __restrict__ put) {
    const float rate = 0.02f, volatility = 0.3f;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float spread = volatility * sqrtf(years[i]);
    float d1 = (logf(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    float discounted = strike[i] * expf(-rate * years[i]);
    float price = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    call[i] = price;
    put[i] = price - spot[i] + discounted;
}

PEER_KERNEL(black_scholes) {
    black_scholes<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], FLOATS(0), FLOATS(1), FLOATS(2), FLOATS(3), FLOATS(4));
}

__global__ void reduce(int n, const float* __restrict__ x, float* __restrict__ sums) {
    __shared__ float tree[BLOCK];
    int local = threadIdx.x, i = blockIdx.x * BLOCK + local;
    tree[local] = i < n ? x[i] : 0.0f;
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (local < stride) tree[local] += tree[local + stride];
    }
    if (local == 0) sums[blockIdx.x] = tree[0];
}

PEER_KERNEL(reduce) { reduce<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], FLOATS(0), FLOATS(1)); }

__global__ void sgemm(int n, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * gridDim.x * TILE + column] = sum;
}

PEER_KERNEL(sgemm) {
    unsigned tiles = blocks(dims[0], TILE);
    sgemm<<<dim3(tiles, tiles), dim3(TILE, TILE), 0, stream>>>(dims[0], FLOATS(0), FLOATS(1), FLOATS(2));
}

__global__ void nbody(int n, const float4* __restrict__ bodies, float4* __restrict__ acceleration) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 own = bodies[i], sum = {};
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = other.w * inverse * inverse * inverse;
        sum.x += dx * strength;
        sum.y += dy * strength;
        sum.z += dz * strength;
    }
    acceleration[i] = sum;
}

PEER_KERNEL(nbody) { nbody<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], (float4*)arrays[0], (float4*)arrays[1]); }

__global__ void mandelbrot(int rows, int columns, float step, uint32_t* counts) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows || column >= columns) return;
    float cx = column * step - 2.0f, cy = row * step - 1.5f, x = 0, y = 0;
    uint32_t count = 0;
    for (; count < 256 && x * x + y * y <= 4.0f; count++) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    counts[row * columns + column] = count;
}

PEER_KERNEL(mandelbrot) {
    dim3 grid(blocks(dims[1], TILE), blocks(dims[0], TILE));
    mandelbrot<<<grid, dim3(TILE, TILE), 0, stream>>>(dims[0], dims[1], 3.0f / dims[1], WORDS(0));
}

__global__ void stencil(int rows, int columns, const float* __restrict__ grid, float* __restrict__ next) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows || column >= columns) return;
    int i = row * columns + column;
    bool is_edge = row == 0 || row == rows - 1 || column == 0 || column == columns - 1;
    next[i] = is_edge ? grid[i] : 0.2f * (grid[i] + grid[i - columns] + grid[i + columns] + grid[i - 1] + grid[i + 1]);
}

PEER_KERNEL(stencil) {
    stencil<<<dim3(blocks(dims[1], 32), blocks(dims[0], 8)), dim3(32, 8), 0, stream>>>(dims[0], dims[1], FLOATS(0), FLOATS(1));
}

__global__ void transpose(int rows, int columns, const float* __restrict__ matrix, float* __restrict__ transposed) {
    __shared__ float tile[TILE][TILE + 1];
    int y = threadIdx.y, x = threadIdx.x, row = blockIdx.x * TILE + y, column = blockIdx.y * TILE + x;
    tile[y][x] = row < rows && column < columns ? matrix[row * columns + column] : 0.0f;
    __syncthreads();
    transposed[(blockIdx.y * TILE + y) * gridDim.x * TILE + blockIdx.x * TILE + x] = tile[x][y];
}

PEER_KERNEL(transpose) {
    dim3 grid(blocks(dims[0], TILE), blocks(dims[1], TILE));
    transpose<<<grid, dim3(TILE, TILE), 0, stream>>>(dims[0], dims[1], FLOATS(0), FLOATS(1));
}

constexpr int SHARE = 64;

__global__ void histogram(int n, const uint32_t* __restrict__ samples, uint32_t* totals) {
    __shared__ uint32_t counts[BLOCK];
    int local = threadIdx.x;
    counts[local] = 0;
    __syncthreads();
    for (int turn = 0; turn < SHARE; turn++) {
        int i = (blockIdx.x * SHARE + turn) * BLOCK + local;
        if (i < n) atomicAdd(&counts[samples[i] >> 24], 1);
    }
    __syncthreads();
    atomicAdd(&totals[local], counts[local]);
}

PEER_KERNEL(histogram) { histogram<<<blocks(dims[0], SHARE * BLOCK), BLOCK, 0, stream>>>(dims[0], WORDS(0), WORDS(1)); }

__global__ void scan(int n, const uint32_t* __restrict__ x, uint32_t* __restrict__ result) {
    __shared__ uint32_t sums[BLOCK];
    int local = threadIdx.x, i = blockIdx.x * BLOCK + local;
    uint32_t sum = i < n ? x[i] : 0;
    for (int distance = 1; distance < BLOCK; distance *= 2) {
        sums[local] = sum;
        __syncthreads();
        if (local >= distance) sum += sums[local - distance];
        __syncthreads();
    }
    result[i] = sum;
}

PEER_KERNEL(scan) { scan<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], WORDS(0), WORDS(1)); }

__global__ void spmv(int rows, const uint32_t* __restrict__ starts, const uint32_t* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, float* __restrict__ y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int entry = starts[row], end = starts[row + 1]; entry < end; entry++) sum += values[entry] * x[columns[entry]];
    y[row] = sum;
}

PEER_KERNEL(spmv) { spmv<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], WORDS(0), WORDS(1), FLOATS(2), FLOATS(3), FLOATS(4)); }

__global__ void hash(int n, uint32_t first, uint32_t second, const uint32_t* __restrict__ keys, uint32_t* __restrict__ digests) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    uint32_t schedule[] = {first, second, first ^ second ^ 0x1bd11bda}, a = keys[i] + first, b = i + second;
#pragma unroll
    for (int block = 0; block < 5; block++) {
        for (int rotation : rotations[block % 2]) {
            a += b;
            b = __funnelshift_l(b, b, rotation) ^ a;
        }
        a += schedule[(block + 1) % 3];
        b += schedule[(block + 2) % 3] + block + 1;
    }
    digests[i] = a ^ b;
}

PEER_KERNEL(hash) { hash<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], 0x13198a2e, 0x03707344, WORDS(0), WORDS(1)); }

// CUB's reduction, for every thread of the block.
template <class Op> __device__ float reduce_block(float value, Op op) {
    using Reduce = cub::BlockReduce<float, BLOCK>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ float result;
    value = Reduce(storage).Reduce(value, op);
    if (threadIdx.x == 0) result = value;
    __syncthreads();
    return result;
}

__global__ void softmax(int columns, const float* __restrict__ x, float* __restrict__ y) {
    int row = blockIdx.x, column = threadIdx.x;
    float value = column < columns ? x[row * columns + column] : -FLT_MAX;
    float weight = expf(value - reduce_block(value, [](float a, float b) { return fmaxf(a, b); }));
    y[row * BLOCK + column] = weight / reduce_block(weight, cuda::std::plus<>());
}

PEER_KERNEL(softmax) { softmax<<<dims[0], BLOCK, 0, stream>>>(dims[1], FLOATS(0), FLOATS(1)); }

__global__ void blur(int rows, int columns, const float* __restrict__ image, const float* __restrict__ weights,
                     float* __restrict__ pixels) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows || column >= columns) return;
    float sum = 0;
    for (int dy = 0; dy < 5; dy++) {
        int y = min(max(row + dy - 2, 0), rows - 1);
        for (int dx = 0; dx < 5; dx++) sum += weights[dy * 5 + dx] * image[y * columns + min(max(column + dx - 2, 0), columns - 1)];
    }
    pixels[row * columns + column] = sum;
}

PEER_KERNEL(blur) {
    dim3 grid(blocks(dims[1], 32), blocks(dims[0], 8));
    blur<<<grid, dim3(32, 8), 0, stream>>>(dims[0], dims[1], FLOATS(0), FLOATS(1), FLOATS(2));
}

__global__ void search(int n, int entries, const uint32_t* __restrict__ table, const uint32_t* __restrict__ keys,
                       uint32_t* __restrict__ found) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint32_t key = keys[i];
    int base = 0;
    for (int size = entries; size > 1; size -= size / 2) base += table[base + size / 2] < key ? size / 2 : 0;
    found[i] = base + (table[base] < key);
}

PEER_KERNEL(search) { search<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], dims[1], WORDS(0), WORDS(1), WORDS(2)); }

__global__ void sort(int n, const uint32_t* __restrict__ x, uint32_t* __restrict__ sorted) {
    __shared__ uint32_t keys[BLOCK];
    int local = threadIdx.x, i = blockIdx.x * BLOCK + local;
    uint32_t key = i < n ? x[i] : UINT32_MAX;
    for (int level = 1; level <= 8; level++) {
        for (int step = level - 1; step >= 0; step--) {
            keys[local] = key;
            __syncthreads();
            uint32_t other = keys[local ^ (1 << step)];
            __syncthreads();
            key = (local >> level & 1) == (local >> step & 1) ? min(key, other) : max(key, other);
        }
    }
    sorted[i] = key;
}

PEER_KERNEL(sort) { sort<<<blocks(dims[0]), BLOCK, 0, stream>>>(dims[0], WORDS(0), WORDS(1)); }
