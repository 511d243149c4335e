// What `common.h` lists, in CUDA C++.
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

#define KERNEL __global__
#define DEVICE __device__ inline
#define TABLE __device__ const
#define LOCAL(name, ...) __shared__ peer::Same<__VA_ARGS__> name
#define PEER_RANGE_KERNEL PEER_KERNEL
#define LAUNCH_IN(kernel, ...) launch(kernel, __VA_ARGS__)

namespace peer {

using Index = int;

template <class T> using Same = T;

template <int D> struct GroupItem {
    DEVICE static int pick(uint3 ids, int d) { return d == D - 1 ? ids.x : d == D - 2 ? ids.y : ids.z; }
    DEVICE Index local(int d = 0) const { return pick(threadIdx, d); }
    DEVICE Index group(int d = 0) const { return pick(blockIdx, d); }
    DEVICE Index groups(int d = 0) const { return pick(gridDim, d); }
    DEVICE Index id(int d = 0) const { return group(d) * pick(blockDim, d) + local(d); }
    DEVICE void barrier() const { __syncthreads(); }

    // CUB's reduction over a group of `SIZE`, for each of its work-items.
    template <int SIZE, class T, class Op> DEVICE T reduce(T value, Op op) const {
        using Reduce = cub::BlockReduce<T, SIZE>;
        __shared__ typename Reduce::TempStorage storage;
        __shared__ T result;
        value = Reduce(storage).Reduce(value, op);
        if (threadIdx.x == 0) result = value;
        __syncthreads();
        return result;
    }
};

struct Plus {
    template <class T> DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Maximum {
    template <class T> DEVICE T operator()(T a, T b) const { return max(a, b); }
};

template <int D> struct Item {
    Range<D> whole;

    DEVICE Index id(int d = 0) const { return GroupItem<D>().id(d); }
    DEVICE Index range(int d = 0) const { return whole.extents[d]; }
    DEVICE Index index() const {
        int index = 0;
        for (int d = 0; d < D; d++) index = index * range(d) + id(d);
        return index;
    }
    DEVICE bool is_outside() const {
        for (int d = 0; d < D; d++)
            if (id(d) >= range(d)) return true;
        return false;
    }
};

template <class T> DEVICE T atomic_add(T* at, T value) { return atomicAdd(at, value); }
template <class T> DEVICE T atomic_min(T* at, T value) { return atomicMin(at, value); }
template <class T> DEVICE T local_atomic_add(T* at, T value) { return atomicAdd(at, value); }
DEVICE uint32_t rotate_left(uint32_t x, uint32_t bits) { return __funnelshift_l(x, x, bits); }
DEVICE int popcount(uint32_t x) { return __popc(x); }
template <class T> DEVICE T clamp(T x, T low, T high) { return min(max(x, low), high); }

template <int D, class First, class... Parameters, class... Arguments>
void start(void (*kernel)(First, Parameters...), Range<D> whole, Range<D> group, First item, Arguments... arguments) {
    unsigned grid[] = {1, 1, 1}, block[] = {1, 1, 1};
    for (int d = 0; d < D; d++) {
        grid[D - 1 - d] = div_ceil(whole.extents[d], group.extents[d]);
        block[D - 1 - d] = group.extents[d];
    }
    kernel<<<dim3(grid[0], grid[1], grid[2]), dim3(block[0], block[1], block[2]), 0, stream>>>(item, (Parameters)arguments...);
}

template <class Kernel, int D, class... Arguments> void launch(Kernel kernel, Range<D> whole, Range<D> group, Arguments... arguments) {
    start(kernel, whole, group, Item<D>{whole}, arguments...);
}

template <auto kernel, int... GROUP, int D, class... Arguments> void launch_groups(Range<D> whole, Arguments... arguments) {
    start(kernel, whole, range(GROUP...), GroupItem<D>(), arguments...);
}

}
