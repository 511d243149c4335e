// The peers of `src/workloads/batch5`, whose module of the same name describes each.
namespace peer {

KERNEL void lud(GroupItem<2> item, int n, const float* __restrict__ lower, const float* __restrict__ upper, float* __restrict__ matrix) {
    LOCAL(left, float[16][16]);
    LOCAL(top, float[16][16]);
    Index row = item.id(0), column = item.id(1), y = item.local(0), x = item.local(1);
    left[y][x] = lower[row * 16 + x];
    top[y][x] = upper[y * n + column];
    item.barrier();
    float sum = 0;
    for (int k = 0; k < 16; k++) sum += left[y][k] * top[k][x];
    matrix[row * n + column] -= sum;
}

PEER_KERNEL(lud) { launch_groups<lud, 16, 16>(range(dims[0], dims[0]), dims[0], arrays[0], arrays[1], arrays[2]); }

KERNEL void rtm8(Item<3> item, const float* __restrict__ speeds_squared, const float* __restrict__ field, float* __restrict__ next) {
    constexpr float WEIGHTS[] = {-205.0f / 72, 8.0f / 5, -1.0f / 5, 8.0f / 315, -1.0f / 560};
    Index z = item.id(0), y = item.id(1), x = item.id(2), depth = item.range(0), height = item.range(1), width = item.range(2);
    if (z < 4 || z + 4 >= depth || y < 4 || y + 4 >= height || x < 4 || x + 4 >= width) return;
    Index i = item.index(), plane = width * height;
    float laplacian = 3.0f * WEIGHTS[0] * field[i];
#pragma unroll
    for (int d = 1; d <= 4; d++) {
        laplacian += WEIGHTS[d] * ((field[i - d] + field[i + d]) + (field[i - d * width] + field[i + d * width]) +
                                   (field[i - d * plane] + field[i + d * plane]));
    }
    next[i] = 2.0f * field[i] - next[i] + speeds_squared[i] * laplacian;
}

PEER_RANGE_KERNEL(rtm8) { LAUNCH(rtm8, range(dims[0], dims[1], dims[2]), arrays[0], arrays[1], arrays[2]); }

struct alignas(16) Particle {
    float x, y, z, mass;
};

KERNEL void haccmk(Item<1> item, int count, const Particle* __restrict__ particles, const Particle* __restrict__ sources,
                   float* __restrict__ velocities) {
    if (item.is_outside()) return;
    Particle own = particles[item.id()];
    float px = 0, py = 0, pz = 0;
    for (int j = 0; j < count; j++) {
        Particle source = sources[j];
        float dx = source.x - own.x, dy = source.y - own.y, dz = source.z - own.z, r2 = dx * dx + dy * dy + dz * dz;
        float mass = r2 < 9.0f ? source.mass : 0.0f, softened = r2 + 0.03f;
        float long_range = ((((-1.47e-7f * r2 + 6.05e-6f) * r2 - 1.09e-4f) * r2 + 1.15e-3f) * r2 - 7.5e-3f) * r2 + 2.69e-2f;
        float strength = mass * (1.0f / (softened * sqrt(softened)) - long_range);
        px += strength * dx;
        py += strength * dy;
        pz += strength * dz;
    }
    float* velocity = velocities + 3 * item.id();
    velocity[0] += 0.23f * px;
    velocity[1] += 0.23f * py;
    velocity[2] += 0.23f * pz;
}

PEER_RANGE_KERNEL(haccmk) { LAUNCH(haccmk, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void nussinov(GroupItem<1> item, const uint8_t* __restrict__ strands, uint32_t* __restrict__ pairs) {
    LOCAL(table, uint32_t[64][64]);
    const uint8_t* strand = strands + 64 * item.group();
    Index i = item.local();
    table[i][i] = 0;
    item.barrier();
    for (int span = 1; span < 64; span++) {
        Index j = i + span;
        if (j < 64) {
            uint32_t best = span > 1 ? table[i + 1][j - 1] + (strand[i] + strand[j] == 3) : 0;
            for (int k = 0; k < span; k++) best = max(best, table[i][i + k] + table[i + k + 1][j]);
            table[i][j] = best;
        }
        item.barrier();
    }
    if (i == 0) pairs[item.group()] = table[0][63];
}

PEER_KERNEL(nussinov) { launch_groups<nussinov, 64>(range(dims[0] * 64), arrays[0], arrays[1]); }

// The bisection has the steps of Rust's `binary_search`. No list is empty.
DEVICE bool contains(const int* list, int len, int wanted) {
    int base = 0;
    while (len > 1) {
        int half = len / 2;
        base = list[base + half] > wanted ? base : base + half;
        len -= half;
    }
    return list[base] == wanted;
}

KERNEL void jaccard(Item<1> item, const int* __restrict__ starts, const int* __restrict__ sources, const int* __restrict__ targets,
                    float* __restrict__ weights) {
    if (item.is_outside()) return;
    int a = sources[item.id()], b = targets[item.id()];
    int a_start = starts[a], a_len = starts[a + 1] - a_start, b_start = starts[b], b_len = starts[b + 1] - b_start;
    int short_start = a_len <= b_len ? a_start : b_start, long_start = a_len <= b_len ? b_start : a_start;
    int short_len = min(a_len, b_len), long_len = max(a_len, b_len), common = 0;
    for (int at = 0; at < short_len; at++) common += contains(targets + long_start, long_len, targets[short_start + at]);
    weights[item.id()] = float(common) / float(a_len + b_len - common);
}

PEER_RANGE_KERNEL(jaccard) { LAUNCH(jaccard, range(dims[1]), arrays[0], arrays[1], arrays[2], arrays[3]); }

DEVICE Index mirror(Index at, Index len) {
    at = at < 0 ? -at : at;
    return at < len ? at : 2 * (len - 1) - at;
}

DEVICE uint32_t to_byte(int sixteenths) { return clamp(sixteenths / 16, 0, 255); }

KERNEL void debayer(Item<2> item, const uint8_t* __restrict__ mosaic, uint32_t* __restrict__ pixels) {
    if (item.is_outside()) return;
    Index y = item.id(0), x = item.id(1), height = item.range(0), width = item.range(1);
    auto at = [=](int dy, int dx) -> int { return mosaic[mirror(y + dy, height) * width + mirror(x + dx, width)]; };
    int centre = at(0, 0), corners = at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1);
    int near_x = at(0, -1) + at(0, 1), far_x = at(0, -2) + at(0, 2), near_y = at(-1, 0) + at(1, 0), far_y = at(-2, 0) + at(2, 0);
    int own = 16 * centre;
    int cross = 8 * centre + 4 * (near_x + near_y) - 2 * (far_x + far_y);
    int diagonal = 12 * centre + 4 * corners - 3 * (far_x + far_y);
    int along_row = 10 * centre + 8 * near_x - 2 * (far_x + corners) + far_y;
    int along_column = 10 * centre + 8 * near_y - 2 * (far_y + corners) + far_x;
    bool odd_row = y & 1, odd_column = x & 1;
    int red = odd_row ? (odd_column ? diagonal : along_column) : (odd_column ? along_row : own);
    int green = odd_row == odd_column ? cross : own;
    int blue = odd_row ? (odd_column ? own : along_row) : (odd_column ? along_column : diagonal);
    pixels[item.index()] = to_byte(red) | to_byte(green) << 8 | to_byte(blue) << 16 | 0xff000000;
}

PEER_RANGE_KERNEL(debayer) { LAUNCH(debayer, range(dims[0], dims[1]), arrays[0], arrays[1]); }

TABLE uint32_t ROUND_CONSTANTS[22] = {0x00000001, 0x00008082, 0x0000808a, 0x80008000, 0x0000808b, 0x80000001, 0x80008081, 0x00008009,
                                      0x0000008a, 0x00000088, 0x80008009, 0x8000000a, 0x8000808b, 0x0000008b, 0x00008089, 0x00008003,
                                      0x00008002, 0x00000080, 0x0000800a, 0x8000000a, 0x80008081, 0x00008080};

// Its loops are unrolled, so that the state stays in registers.
DEVICE void keccak_round(uint32_t (&state)[25], uint32_t constant) {
    constexpr uint32_t ROTATIONS[25] = {0, 1, 30, 28, 27, 4, 12, 6, 23, 20, 3, 10, 11, 25, 7, 9, 13, 15, 21, 8, 18, 2, 29, 24, 14};
    uint32_t parity[5], moved[25];
#pragma unroll
    for (int x = 0; x < 5; x++) parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
#pragma unroll
    for (int i = 0; i < 25; i++) {
        int x = i % 5, y = i / 5;
        uint32_t lane = state[i] ^ (parity[(x + 4) % 5] ^ rotate_left(parity[(x + 1) % 5], 1));
        moved[(2 * x + 3 * y) % 5 * 5 + y] = i == 0 ? lane : rotate_left(lane, ROTATIONS[i]);
    }
#pragma unroll
    for (int i = 0; i < 25; i++) state[i] = moved[i] ^ (~moved[i / 5 * 5 + (i + 1) % 5] & moved[i / 5 * 5 + (i + 2) % 5]);
    state[0] ^= constant;
}

struct alignas(16) Digest {
    uint32_t words[8];
};

KERNEL void keccak(Item<1> item, int blocks, const uint32_t* __restrict__ words, Digest* __restrict__ digests) {
    if (item.is_outside()) return;
    uint32_t state[25] = {};
    for (int block = 0; block < blocks; block++) {
#pragma unroll
        for (int word = 0; word < 8; word++) state[word] ^= words[(block * 8 + word) * item.range() + item.id()];
        for (int round = 0; round < 22; round++) keccak_round(state, ROUND_CONSTANTS[round]);
    }
    digests[item.id()] = {{state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]}};
}

PEER_RANGE_KERNEL(keccak) { LAUNCH(keccak, range(dims[0]), dims[1], arrays[0], arrays[1]); }

DEVICE double random_step(uint32_t& seed, double length) {
    seed = uint64_t(seed) * 16807 % 0x7fffffff;
    double uniform = seed * (1.0 / 0x7fffffff);
    return uniform < 0.25 ? -length : uniform < 0.5 ? length : 0.0;
}

DEVICE double potential(double x, double y) { return 2.0 * ((x / 4) * (x / 4) + y * y) + 1.25; }

KERNEL void feynman_kac(Item<2> item, int walks, const uint32_t* __restrict__ seeds, double* __restrict__ solutions) {
    if (item.is_outside()) return;
    constexpr double TIME_STEP = 0.01;
    double start_x = 2.0 * (double(2 * item.id(1) + 1) / item.range(1) - 1.0), start_y = double(2 * item.id(0) + 1) / item.range(0) - 1.0;
    double length = sqrt(2.0 * TIME_STEP), total = 0;
    uint32_t seed = seeds[item.index()];
    for (int walk = 0; walk < walks; walk++) {
        double x = start_x, y = start_y, weight = 1;
        while ((x / 2) * (x / 2) + y * y < 1.0) {
            double before = potential(x, y);
            x += random_step(seed, length);
            y += random_step(seed, length);
            double predicted = (1.0 - TIME_STEP * before) * weight;
            weight -= 0.5 * TIME_STEP * (potential(x, y) * predicted + before * weight);
        }
        total += weight;
    }
    solutions[item.index()] = total / walks;
}

PEER_RANGE_KERNEL(feynman_kac) { LAUNCH(feynman_kac, range(dims[0], dims[1]), dims[2], arrays[0], arrays[1]); }

KERNEL void spmm(Item<2> item, const int* __restrict__ starts, const int* __restrict__ columns, const float* __restrict__ values,
                 const float* __restrict__ dense, float* __restrict__ product) {
    if (item.is_outside()) return;
    Index row = item.id(0), column = item.id(1), width = item.range(1);
    float sum = 0;
    for (int entry = starts[row], end = starts[row + 1]; entry < end; entry++) sum += values[entry] * dense[columns[entry] * width + column];
    product[item.index()] = sum;
}

PEER_RANGE_KERNEL(spmm) { LAUNCH(spmm, range(dims[0], dims[1]), arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]); }

KERNEL void histo_clear(Item<1> item, uint32_t* __restrict__ counts) {
    if (!item.is_outside()) counts[item.id()] = 0;
}

KERNEL void histo_count(Item<1> item, const uint32_t* __restrict__ samples, uint32_t* counts) {
    if (!item.is_outside()) atomic_add(&counts[samples[item.id()]], 1u);
}

KERNEL void histo_saturate(Item<1> item, const uint32_t* __restrict__ counts, uint8_t* __restrict__ bins) {
    if (!item.is_outside()) bins[item.id()] = min(counts[item.id()], 255u);
}

PEER_RANGE_KERNEL(histo) {
    LAUNCH(histo_clear, range(dims[1]), arrays[1]);
    LAUNCH(histo_count, range(dims[0]), arrays[0], arrays[1]);
    LAUNCH(histo_saturate, range(dims[1]), arrays[1], arrays[2]);
}

}
