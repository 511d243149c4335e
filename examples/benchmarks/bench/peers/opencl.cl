// The workloads in OpenCL C. The Rust module of the same name describes each.

#define GROUP 256
#define TILE 16
#define GROUPED __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define TILED __attribute__((reqd_work_group_size(TILE, TILE, 1)))

typedef global const float* restrict Floats;
typedef global const uint* restrict Words;

kernel void empty(global uint* flag) { *flag = 1; }

kernel void saxpy(float a, Floats x, global float* y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

float normal_cdf(float x) { return 0.5f + 0.5f * erf(x * 0.70710678f); }

kernel void black_scholes(Floats spot, Floats strike, Floats years, global float* call, global float* put) {
    size_t i = get_global_id(0);
    const float rate = 0.02f, volatility = 0.3f, s = spot[i], k = strike[i], t = years[i];
    float spread = volatility * sqrt(t);
    float d1 = (log(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float discounted = k * exp(-rate * t);
    float price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    call[i] = price;
    put[i] = price - s + discounted;
}

kernel GROUPED void reduce(ulong n, Floats x, global float* sums) {
    local float tree[GROUP];
    size_t own = get_local_id(0), i = get_global_id(0);
    tree[own] = i < n ? x[i] : 0.0f;
    for (size_t stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < stride) tree[own] += tree[own + stride];
    }
    if (own == 0) sums[get_group_id(0)] = tree[0];
}

kernel TILED void sgemm(ulong n, Floats a, Floats b, global float* c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    size_t row = get_global_id(1), column = get_global_id(0), y = get_local_id(1), x = get_local_id(0);
    float sum = 0;
    for (size_t start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[get_global_linear_id()] = sum;
}

kernel void nbody(ulong n, global const float4* restrict bodies, global float4* acceleration) {
    size_t i = get_global_id(0);
    float x = bodies[i].x, y = bodies[i].y, z = bodies[i].z, ax = 0, ay = 0, az = 0;
    for (size_t j = 0; j < n; j++) {
        float dx = bodies[j].x - x, dy = bodies[j].y - y, dz = bodies[j].z - z;
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = bodies[j].w * inverse * inverse * inverse;
        ax += dx * strength;
        ay += dy * strength;
        az += dz * strength;
    }
    acceleration[i] = (float4)(ax, ay, az, 0.0f);
}

kernel void mandelbrot(ulong columns, float step, global uint* counts) {
    size_t row = get_global_id(1), column = get_global_id(0);
    float cx = (int)column * step - 2.0f, cy = (int)row * step - 1.5f, x = 0, y = 0;
    uint count = 0;
    for (; count < 256 && x * x + y * y <= 4.0f; count++) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    counts[row * columns + column] = count;
}

kernel void stencil(ulong rows, ulong columns, Floats grid, global float* next) {
    size_t row = get_global_id(1), column = get_global_id(0), i = row * columns + column;
    bool is_edge = row == 0 || row == rows - 1 || column == 0 || column == columns - 1;
    next[i] = is_edge ? grid[i] : 0.2f * (grid[i] + grid[i - columns] + grid[i + columns] + grid[i - 1] + grid[i + 1]);
}

kernel TILED void transpose(ulong rows, ulong columns, Floats matrix, global float* transposed) {
    local float tile[TILE][TILE + 1];
    size_t y = get_local_id(1), x = get_local_id(0);
    size_t row = get_group_id(0) * TILE + y, column = get_group_id(1) * TILE + x;
    tile[y][x] = row < rows && column < columns ? matrix[row * columns + column] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    transposed[get_global_linear_id()] = tile[x][y];
}

kernel GROUPED void histogram(ulong n, Words samples, global uint* totals) {
    const size_t share = 64;
    local uint counts[GROUP];
    size_t own = get_local_id(0);
    counts[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t turn = 0; turn < share; turn++) {
        size_t i = (get_group_id(0) * share + turn) * GROUP + own;
        if (i < n) atomic_inc(&counts[samples[i] >> 24]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&totals[own], counts[own]);
}

kernel GROUPED void scan(ulong n, Words x, global uint* result) {
    local uint sums[GROUP];
    size_t own = get_local_id(0), i = get_global_id(0);
    uint sum = i < n ? x[i] : 0;
    for (size_t distance = 1; distance < GROUP; distance *= 2) {
        sums[own] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own >= distance) sum += sums[own - distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    result[i] = sum;
}

kernel void spmv(Words starts, Words columns, Floats values, Floats x, global float* y) {
    size_t row = get_global_id(0);
    float sum = 0;
    for (uint entry = starts[row], end = starts[row + 1]; entry < end; entry++) sum += values[entry] * x[columns[entry]];
    y[row] = sum;
}

kernel void hash(uint first, uint second, Words keys, global uint* digests) {
    size_t i = get_global_id(0);
    const uint rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    uint schedule[] = {first, second, first ^ second ^ 0x1bd11bda}, a = keys[i] + first, b = (uint)i + second;
#pragma unroll
    for (int block = 0; block < 5; block++) {
#pragma unroll
        for (int round = 0; round < 4; round++) {
            a += b;
            b = (b << rotations[block % 2][round] | b >> (32 - rotations[block % 2][round])) ^ a;
        }
        a += schedule[(block + 1) % 3];
        b += schedule[(block + 2) % 3] + block + 1;
    }
    digests[i] = a ^ b;
}

kernel GROUPED void softmax(ulong columns, Floats x, global float* y) {
    size_t row = get_group_id(0), column = get_local_id(0);
    float value = column < columns ? x[row * columns + column] : -FLT_MAX;
    float weight = exp(value - work_group_reduce_max(value));
    y[get_global_id(0)] = weight / work_group_reduce_add(weight);
}

kernel void blur(int rows, int columns, Floats image, Floats weights, global float* pixels) {
    int row = get_global_id(1), column = get_global_id(0);
    float sum = 0;
    for (int dy = 0; dy < 5; dy++) {
        int y = clamp(row + dy - 2, 0, rows - 1);
        for (int dx = 0; dx < 5; dx++) sum += weights[dy * 5 + dx] * image[y * columns + clamp(column + dx - 2, 0, columns - 1)];
    }
    pixels[row * columns + column] = sum;
}

kernel void search(int entries, Words table, Words keys, global uint* found) {
    size_t i = get_global_id(0);
    uint key = keys[i];
    int base = 0;
    for (int size = entries; size > 1; size -= size / 2) base += table[base + size / 2] < key ? size / 2 : 0;
    found[i] = base + (table[base] < key);
}

kernel GROUPED void sort(ulong n, Words x, global uint* sorted) {
    local uint keys[GROUP];
    size_t own = get_local_id(0), i = get_global_id(0);
    uint key = i < n ? x[i] : UINT_MAX;
    for (int level = 1; level <= 8; level++) {
        for (int bit = level - 1; bit >= 0; bit--) {
            keys[own] = key;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = keys[own ^ (1 << bit)];
            barrier(CLK_LOCAL_MEM_FENCE);
            key = (own >> level & 1) == (own >> bit & 1) ? min(key, other) : max(key, other);
        }
    }
    sorted[i] = key;
}
