// The peers of `src/workloads/basics`, whose module of the same name describes each.
namespace peer {

constexpr int GROUP = 256, TILE = 16;

#ifdef __CUDACC__
KERNEL void empty(uint32_t* flag) { *flag = 1; }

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
#else
KERNEL void empty(Item<1>, uint32_t* flag) { *flag = 1; }

PEER_KERNEL(empty) { launch<empty>(empty, Shape::Plain, range(1), range(1), arrays[0]); }
#endif

KERNEL void saxpy(Item<1> item, float a, const float* __restrict__ x, float* __restrict__ y) {
    if (!item.is_outside()) y[item.id()] += a * x[item.id()];
}

PEER_RANGE_KERNEL(saxpy) { LAUNCH(saxpy, range(dims[0]), 0.5f, arrays[0], arrays[1]); }

DEVICE float normal_cdf(float x) { return 0.5f + 0.5f * erf(x * 0.70710678f); }

KERNEL void black_scholes(Item<1> item, const float* __restrict__ spot, const float* __restrict__ strike, const float* __restrict__ years,
                          float* __restrict__ call, float* __restrict__ put) {
    if (item.is_outside()) return;
    const float rate = 0.02f, volatility = 0.3f;
    Index i = item.id();
    float spread = volatility * sqrt(years[i]);
    float d1 = (log(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    float discounted = strike[i] * exp(-rate * years[i]);
    float price = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    call[i] = price;
    put[i] = price - spot[i] + discounted;
}

PEER_RANGE_KERNEL(black_scholes) { LAUNCH(black_scholes, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]); }

KERNEL void reduce(GroupItem<1> item, int n, const float* __restrict__ x, float* __restrict__ sums) {
    LOCAL(tree, float[GROUP]);
    Index local = item.local(), i = item.group() * GROUP + local;
    tree[local] = i < n ? x[i] : 0.0f;
    for (int stride = GROUP / 2; stride > 0; stride /= 2) {
        item.barrier();
        if (local < stride) tree[local] += tree[local + stride];
    }
    if (local == 0) sums[item.group()] = tree[0];
}

PEER_KERNEL(reduce) { launch_groups<reduce, GROUP>(range(dims[0]), dims[0], arrays[0], arrays[1]); }

KERNEL void sgemm(GroupItem<2> item, int n, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
    LOCAL(a_tile, float[TILE][TILE]);
    LOCAL(b_tile, float[TILE][TILE]);
    Index y = item.local(0), x = item.local(1), row = item.id(0), column = item.id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        item.barrier();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        item.barrier();
    }
    c[row * item.groups(1) * TILE + column] = sum;
}

PEER_KERNEL(sgemm) { launch_groups<sgemm, TILE, TILE>(range(dims[0], dims[0]), dims[0], arrays[0], arrays[1], arrays[2]); }

struct alignas(16) Body {
    float x, y, z, mass;
};

KERNEL void nbody(Item<1> item, const Body* __restrict__ bodies, Body* __restrict__ acceleration) {
    if (item.is_outside()) return;
    Body own = bodies[item.id()];
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < item.range(); j++) {
        Body other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = other.mass * inverse * inverse * inverse;
        ax += dx * strength;
        ay += dy * strength;
        az += dz * strength;
    }
    acceleration[item.id()] = {ax, ay, az, 0.0f};
}

PEER_RANGE_KERNEL(nbody) { LAUNCH(nbody, range(dims[0]), arrays[0], arrays[1]); }

KERNEL void mandelbrot(Item<2> item, float step, uint32_t* counts) {
    if (item.is_outside()) return;
    float cx = int(item.id(1)) * step - 2.0f, cy = int(item.id(0)) * step - 1.5f, x = 0, y = 0;
    uint32_t count = 0;
    for (; count < 256 && x * x + y * y <= 4.0f; count++) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    counts[item.index()] = count;
}

// Square groups keep pixels of a like cost together.
PEER_RANGE_KERNEL(mandelbrot) { LAUNCH_IN(mandelbrot, range(dims[0], dims[1]), range(TILE, TILE), 3.0f / dims[1], arrays[0]); }

KERNEL void stencil(Item<2> item, const float* __restrict__ grid, float* __restrict__ next) {
    if (item.is_outside()) return;
    Index row = item.id(0), column = item.id(1), columns = item.range(1), i = item.index();
    bool is_edge = row == 0 || row == item.range(0) - 1 || column == 0 || column == columns - 1;
    next[i] = is_edge ? grid[i] : 0.2f * (grid[i] + grid[i - columns] + grid[i + columns] + grid[i - 1] + grid[i + 1]);
}

PEER_RANGE_KERNEL(stencil) { LAUNCH(stencil, range(dims[0], dims[1]), arrays[0], arrays[1]); }

KERNEL void transpose(GroupItem<2> item, int rows, int columns, const float* __restrict__ matrix, float* __restrict__ transposed) {
    LOCAL(tile, float[TILE][TILE + 1]);
    Index y = item.local(0), x = item.local(1), row = item.group(1) * TILE + y, column = item.group(0) * TILE + x;
    tile[y][x] = row < rows && column < columns ? matrix[row * columns + column] : 0.0f;
    item.barrier();
    transposed[item.id(0) * item.groups(1) * TILE + item.id(1)] = tile[x][y];
}

PEER_KERNEL(transpose) { launch_groups<transpose, TILE, TILE>(range(dims[1], dims[0]), dims[0], dims[1], arrays[0], arrays[1]); }

constexpr int SHARE = 64;

KERNEL void histogram(GroupItem<1> item, int n, const uint32_t* __restrict__ samples, uint32_t* totals) {
    LOCAL(counts, uint32_t[GROUP]);
    Index local = item.local();
    counts[local] = 0;
    item.barrier();
    for (int turn = 0; turn < SHARE; turn++) {
        Index i = (item.group() * SHARE + turn) * GROUP + local;
        if (i < n) local_atomic_add(&counts[samples[i] >> 24], 1u);
    }
    item.barrier();
    atomic_add(&totals[local], counts[local]);
}

PEER_KERNEL(histogram) { launch_groups<histogram, GROUP>(range(div_ceil(dims[0], SHARE)), dims[0], arrays[0], arrays[1]); }

KERNEL void scan(GroupItem<1> item, int n, const uint32_t* __restrict__ x, uint32_t* __restrict__ result) {
    LOCAL(sums, uint32_t[GROUP]);
    Index local = item.local(), i = item.group() * GROUP + local;
    uint32_t sum = i < n ? x[i] : 0;
    for (int distance = 1; distance < GROUP; distance *= 2) {
        sums[local] = sum;
        item.barrier();
        if (local >= distance) sum += sums[local - distance];
        item.barrier();
    }
    result[i] = sum;
}

PEER_KERNEL(scan) { launch_groups<scan, GROUP>(range(dims[0]), dims[0], arrays[0], arrays[1]); }

KERNEL void spmv(Item<1> item, const int* __restrict__ starts, const uint32_t* __restrict__ columns, const float* __restrict__ values,
                 const float* __restrict__ x, float* __restrict__ y) {
    if (item.is_outside()) return;
    Index row = item.id();
    float sum = 0;
    for (int entry = starts[row], end = starts[row + 1]; entry < end; entry++) sum += values[entry] * x[columns[entry]];
    y[row] = sum;
}

PEER_RANGE_KERNEL(spmv) { LAUNCH(spmv, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]); }

KERNEL void hash(Item<1> item, uint32_t first, uint32_t second, const uint32_t* __restrict__ keys, uint32_t* __restrict__ digests) {
    if (item.is_outside()) return;
    constexpr uint32_t rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    Index i = item.id();
    uint32_t schedule[] = {first, second, first ^ second ^ 0x1bd11bda}, a = keys[i] + first, b = uint32_t(i) + second;
#pragma unroll
    for (int block = 0; block < 5; block++) {
#pragma unroll
        for (uint32_t rotation : rotations[block % 2]) {
            a += b;
            b = rotate_left(b, rotation) ^ a;
        }
        a += schedule[(block + 1) % 3];
        b += schedule[(block + 2) % 3] + block + 1;
    }
    digests[i] = a ^ b;
}

PEER_RANGE_KERNEL(hash) { LAUNCH(hash, range(dims[0]), 0x13198a2e, 0x03707344, arrays[0], arrays[1]); }

KERNEL void softmax(GroupItem<1> item, int columns, const float* __restrict__ x, float* __restrict__ y) {
    Index row = item.group(), column = item.local();
    float value = column < columns ? x[row * columns + column] : -FLT_MAX;
    float weight = exp(value - item.reduce<GROUP>(value, Maximum()));
    y[row * GROUP + column] = weight / item.reduce<GROUP>(weight, Plus());
}

PEER_KERNEL(softmax) { launch_groups<softmax, GROUP>(range(dims[0] * GROUP), dims[1], arrays[0], arrays[1]); }

KERNEL void blur(Item<2> item, const float* __restrict__ image, const float* __restrict__ weights, float* __restrict__ pixels) {
    if (item.is_outside()) return;
    Index row = item.id(0), column = item.id(1), rows = item.range(0), columns = item.range(1);
    float sum = 0;
    for (int dy = 0; dy < 5; dy++) {
        Index y = clamp(row + dy - 2, 0, rows - 1);
        for (int dx = 0; dx < 5; dx++) sum += weights[dy * 5 + dx] * image[y * columns + clamp(column + dx - 2, 0, columns - 1)];
    }
    pixels[item.index()] = sum;
}

PEER_RANGE_KERNEL(blur) { LAUNCH(blur, range(dims[0], dims[1]), arrays[0], arrays[1], arrays[2]); }

KERNEL void search(Item<1> item, int entries, const uint32_t* __restrict__ table, const uint32_t* __restrict__ keys,
                   uint32_t* __restrict__ found) {
    if (item.is_outside()) return;
    uint32_t key = keys[item.id()];
    int base = 0;
    for (int size = entries; size > 1; size -= size / 2) base += table[base + size / 2] < key ? size / 2 : 0;
    found[item.id()] = base + (table[base] < key);
}

PEER_RANGE_KERNEL(search) { LAUNCH(search, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void sort(GroupItem<1> item, int n, const uint32_t* __restrict__ x, uint32_t* __restrict__ sorted) {
    LOCAL(keys, uint32_t[GROUP]);
    Index local = item.local(), i = item.group() * GROUP + local;
    uint32_t key = i < n ? x[i] : UINT32_MAX;
    for (int level = 1; level <= 8; level++) {
        for (int step = level - 1; step >= 0; step--) {
            keys[local] = key;
            item.barrier();
            uint32_t other = keys[local ^ (1 << step)];
            item.barrier();
            key = (local >> level & 1) == (local >> step & 1) ? min(key, other) : max(key, other);
        }
    }
    sorted[i] = key;
}

PEER_KERNEL(sort) { launch_groups<sort, GROUP>(range(dims[0]), dims[0], arrays[0], arrays[1]); }

}
