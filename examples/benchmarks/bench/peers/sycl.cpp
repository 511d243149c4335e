// The workloads in SYCL. The Rust module of the same name describes each.
#include "peer.h"
#include <cfloat>
#include <sycl/sycl.hpp>

using namespace sycl;

// Never destroyed, since the runtime may be gone by the time this library is.
static queue& cpu() {
    static queue* created = new queue(cpu_selector_v, property::queue::in_order());
    return *created;
}

void* peer_allocate(size_t bytes) { return malloc_device(bytes, cpu()); }
void peer_wait() { cpu().wait_and_throw(); }
void peer_free(void* memory) { sycl::free(memory, cpu()); }
void peer_upload(void* to, const void* from, size_t bytes) { cpu().memcpy(to, from, bytes).wait(); }
void peer_download(void* to, const void* from, size_t bytes) { cpu().memcpy(to, from, bytes).wait(); }

constexpr size_t GROUP = 256, TILE = 16;

static size_t round_up(size_t items, size_t size) { return (items + size - 1) / size * size; }
static nd_range<1> groups_for(size_t items) { return {round_up(items, GROUP), GROUP}; }
static nd_range<2> tiles_for(size_t rows, size_t columns) { return {{round_up(rows, TILE), round_up(columns, TILE)}, {TILE, TILE}}; }

#define FLOATS(index) static_cast<float*>(arrays[index])
#define WORDS(index) static_cast<uint32_t*>(arrays[index])

PEER_KERNEL(empty) {
    uint32_t* flag = WORDS(0);
    cpu().parallel_for(range(1), [=](id<1>) { *flag = 1; });
}

PEER_KERNEL(saxpy) {
    float a = 0.5f, *x = FLOATS(0), *y = FLOATS(1);
    cpu().parallel_for(range(dims[0]), [=](id<1> i) { y[i] += a * x[i]; });
}

static float normal_cdf(float x) { return 0.5f + 0.5f * sycl::erf(x * 0.70710678f); }

PEER_KERNEL(black_scholes) {
    float *spot = FLOATS(0), *strike = FLOATS(1), *years = FLOATS(2), *call = FLOATS(3), *put = FLOATS(4);
    cpu().parallel_for(range(dims[0]), [=](id<1> i) {
        const float rate = 0.02f, volatility = 0.3f, s = spot[i], k = strike[i], t = years[i];
        float spread = volatility * sycl::sqrt(t);
        float d1 = (sycl::log(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread;
        float discounted = k * sycl::exp(-rate * t);
        float price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
        call[i] = price;
        put[i] = price - s + discounted;
    });
}

PEER_KERNEL(reduce) {
    size_t n = dims[0];
    float *x = FLOATS(0), *sums = FLOATS(1);
    cpu().submit([&](handler& h) {
        local_accessor<float> tree(GROUP, h);
        h.parallel_for(groups_for(n), [=](nd_item<1> item) [[sycl::reqd_work_group_size(GROUP)]] {
            size_t local = item.get_local_id(0), i = item.get_global_id(0);
            tree[local] = i < n ? x[i] : 0.0f;
            for (size_t stride = GROUP / 2; stride > 0; stride /= 2) {
                group_barrier(item.get_group());
                if (local < stride) tree[local] += tree[local + stride];
            }
            if (local == 0) sums[item.get_group(0)] = tree[0];
        });
    });
}

PEER_KERNEL(sgemm) {
    size_t n = dims[0];
    float *a = FLOATS(0), *b = FLOATS(1), *c = FLOATS(2);
    cpu().submit([&](handler& h) {
        local_accessor<float, 2> a_tile({TILE, TILE}, h), b_tile({TILE, TILE}, h);
        h.parallel_for(tiles_for(n, n), [=](nd_item<2> item) [[sycl::reqd_work_group_size(TILE, TILE)]] {
            size_t row = item.get_global_id(0), column = item.get_global_id(1), y = item.get_local_id(0), x = item.get_local_id(1);
            float sum = 0;
            for (size_t start = 0; start < n; start += TILE) {
                a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
                b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
                group_barrier(item.get_group());
                for (size_t k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
                group_barrier(item.get_group());
            }
            c[item.get_global_linear_id()] = sum;
        });
    });
}

PEER_KERNEL(nbody) {
    size_t n = dims[0];
    float4 *bodies = (float4*)arrays[0], *acceleration = (float4*)arrays[1];
    cpu().parallel_for(range(n), [=](id<1> i) {
        float x = bodies[i].x(), y = bodies[i].y(), z = bodies[i].z(), ax = 0, ay = 0, az = 0;
        for (size_t j = 0; j < n; j++) {
            float dx = bodies[j].x() - x, dy = bodies[j].y() - y, dz = bodies[j].z() - z;
            float inverse = sycl::rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
            float strength = bodies[j].w() * inverse * inverse * inverse;
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        acceleration[i] = {ax, ay, az, 0.0f};
    });
}

PEER_KERNEL(mandelbrot) {
    float step = 3.0f / dims[1];
    uint32_t* counts = WORDS(0);
    cpu().parallel_for(range(dims[0], dims[1]), [=](item<2> item) {
        float cx = int(item[1]) * step - 2.0f, cy = int(item[0]) * step - 1.5f, x = 0, y = 0;
        uint32_t count = 0;
        for (; count < 256 && x * x + y * y <= 4.0f; count++) {
            float next = x * x - y * y + cx;
            y = 2.0f * x * y + cy;
            x = next;
        }
        counts[item.get_linear_id()] = count;
    });
}

PEER_KERNEL(stencil) {
    size_t rows = dims[0], columns = dims[1];
    float *grid = FLOATS(0), *next = FLOATS(1);
    cpu().parallel_for(range(rows, columns), [=](id<2> at) {
        size_t row = at[0], column = at[1], i = row * columns + column;
        bool is_edge = row == 0 || row == rows - 1 || column == 0 || column == columns - 1;
        next[i] = is_edge ? grid[i] : 0.2f * (grid[i] + grid[i - columns] + grid[i + columns] + grid[i - 1] + grid[i + 1]);
    });
}

PEER_KERNEL(transpose) {
    size_t rows = dims[0], columns = dims[1];
    float *matrix = FLOATS(0), *transposed = FLOATS(1);
    cpu().submit([&](handler& h) {
        local_accessor<float, 2> tile({TILE, TILE + 1}, h);
        h.parallel_for(tiles_for(columns, rows), [=](nd_item<2> item) [[sycl::reqd_work_group_size(TILE, TILE)]] {
            size_t y = item.get_local_id(0), x = item.get_local_id(1);
            size_t row = item.get_group(1) * TILE + y, column = item.get_group(0) * TILE + x;
            tile[y][x] = row < rows && column < columns ? matrix[row * columns + column] : 0.0f;
            group_barrier(item.get_group());
            transposed[item.get_global_linear_id()] = tile[x][y];
        });
    });
}

PEER_KERNEL(histogram) {
    constexpr size_t SHARE = 64;
    using LocalCount = atomic_ref<uint32_t, memory_order::relaxed, memory_scope::work_group, access::address_space::local_space>;
    using Total = atomic_ref<uint32_t, memory_order::relaxed, memory_scope::device, access::address_space::global_space>;
    size_t n = dims[0];
    uint32_t *samples = WORDS(0), *totals = WORDS(1);
    cpu().submit([&](handler& h) {
        local_accessor<uint32_t> counts(GROUP, h);
        h.parallel_for(groups_for((n + SHARE - 1) / SHARE), [=](nd_item<1> item) [[sycl::reqd_work_group_size(GROUP)]] {
            size_t local = item.get_local_id(0);
            counts[local] = 0;
            group_barrier(item.get_group());
            for (size_t turn = 0; turn < SHARE; turn++) {
                size_t i = (item.get_group(0) * SHARE + turn) * GROUP + local;
                if (i < n) LocalCount(counts[samples[i] >> 24]).fetch_add(1);
            }
            group_barrier(item.get_group());
            Total(totals[local]).fetch_add(counts[local]);
        });
    });
}

PEER_KERNEL(scan) {
    size_t n = dims[0];
    uint32_t *x = WORDS(0), *result = WORDS(1);
    cpu().submit([&](handler& h) {
        local_accessor<uint32_t> sums(GROUP, h);
        h.parallel_for(groups_for(n), [=](nd_item<1> item) [[sycl::reqd_work_group_size(GROUP)]] {
            size_t local = item.get_local_id(0), i = item.get_global_id(0);
            uint32_t sum = i < n ? x[i] : 0;
            for (size_t distance = 1; distance < GROUP; distance *= 2) {
                sums[local] = sum;
                group_barrier(item.get_group());
                if (local >= distance) sum += sums[local - distance];
                group_barrier(item.get_group());
            }
            result[i] = sum;
        });
    });
}

PEER_KERNEL(spmv) {
    uint32_t *starts = WORDS(0), *columns = WORDS(1);
    float *values = FLOATS(2), *x = FLOATS(3), *y = FLOATS(4);
    cpu().parallel_for(range(dims[0]), [=](id<1> row) {
        float sum = 0;
        for (uint32_t entry = starts[row], end = starts[row + 1]; entry < end; entry++) sum += values[entry] * x[columns[entry]];
        y[row] = sum;
    });
}

PEER_KERNEL(hash) {
    uint32_t first = 0x13198a2e, second = 0x03707344, *keys = WORDS(0), *digests = WORDS(1);
    cpu().parallel_for(range(dims[0]), [=](id<1> i) {
        constexpr uint32_t rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
        uint32_t schedule[] = {first, second, first ^ second ^ 0x1bd11bda}, a = keys[i] + first, b = uint32_t(i) + second;
#pragma unroll
        for (int block = 0; block < 5; block++) {
#pragma unroll
            for (uint32_t rotation : rotations[block % 2]) {
                a += b;
                b = (b << rotation | b >> (32 - rotation)) ^ a;
            }
            a += schedule[(block + 1) % 3];
            b += schedule[(block + 2) % 3] + block + 1;
        }
        digests[i] = a ^ b;
    });
}

PEER_KERNEL(softmax) {
    size_t columns = dims[1];
    float *x = FLOATS(0), *y = FLOATS(1);
    cpu().parallel_for(groups_for(dims[0] * GROUP), [=](nd_item<1> item) [[sycl::reqd_work_group_size(GROUP)]] {
        size_t row = item.get_group(0), column = item.get_local_id(0);
        float value = column < columns ? x[row * columns + column] : -FLT_MAX;
        float weight = sycl::exp(value - reduce_over_group(item.get_group(), value, maximum<float>()));
        y[item.get_global_id(0)] = weight / reduce_over_group(item.get_group(), weight, sycl::plus<float>());
    });
}

PEER_KERNEL(blur) {
    int rows = dims[0], columns = dims[1];
    float *image = FLOATS(0), *weights = FLOATS(1), *pixels = FLOATS(2);
    cpu().parallel_for(range(dims[0], dims[1]), [=](item<2> item) {
        int row = item[0], column = item[1];
        float sum = 0;
        for (int dy = 0; dy < 5; dy++) {
            int y = sycl::clamp(row + dy - 2, 0, rows - 1);
            for (int dx = 0; dx < 5; dx++) sum += weights[dy * 5 + dx] * image[y * columns + sycl::clamp(column + dx - 2, 0, columns - 1)];
        }
        pixels[item.get_linear_id()] = sum;
    });
}

PEER_KERNEL(search) {
    int entries = dims[1];
    uint32_t *table = WORDS(0), *keys = WORDS(1), *found = WORDS(2);
    cpu().parallel_for(range(dims[0]), [=](id<1> i) {
        uint32_t key = keys[i];
        int base = 0;
        for (int size = entries; size > 1; size -= size / 2) base += table[base + size / 2] < key ? size / 2 : 0;
        found[i] = base + (table[base] < key);
    });
}

PEER_KERNEL(sort) {
    size_t n = dims[0];
    uint32_t *x = WORDS(0), *sorted = WORDS(1);
    cpu().submit([&](handler& h) {
        local_accessor<uint32_t> keys(GROUP, h);
        h.parallel_for(groups_for(n), [=](nd_item<1> item) [[sycl::reqd_work_group_size(GROUP)]] {
            size_t local = item.get_local_id(0), i = item.get_global_id(0);
            uint32_t key = i < n ? x[i] : UINT32_MAX;
            for (int level = 1; level <= 8; level++) {
                for (int step = level - 1; step >= 0; step--) {
                    keys[local] = key;
                    group_barrier(item.get_group());
                    uint32_t other = keys[local ^ (1 << step)];
                    group_barrier(item.get_group());
                    key = (local >> level & 1) == (local >> step & 1) ? sycl::min(key, other) : sycl::max(key, other);
                }
            }
            sorted[i] = key;
        });
    });
}
