// The peers of `src/workloads/batch4`, whose module of the same name describes each.
namespace peer {

DEVICE float element_of_product(Item<2> item, int inner, const float* left, const float* right) {
    Index i = item.id(0), j = item.id(1), columns = item.range(1);
    float sum = 0;
    for (int k = 0; k < inner; k++) sum += left[i * inner + k] * right[k * columns + j];
    return sum;
}

KERNEL void two_mm_first(Item<2> item, int inner, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ ab) {
    if (!item.is_outside()) ab[item.index()] = 1.5f * element_of_product(item, inner, a, b);
}

KERNEL void two_mm_second(Item<2> item, int inner, const float* __restrict__ ab, const float* __restrict__ c, const float* __restrict__ d,
                          float* __restrict__ out) {
    if (!item.is_outside()) out[item.index()] = element_of_product(item, inner, ab, c) + 1.2f * d[item.index()];
}

PEER_RANGE_KERNEL(two_mm) {
    LAUNCH(two_mm_first, range(dims[0], dims[1]), dims[2], arrays[0], arrays[1], arrays[4]);
    LAUNCH(two_mm_second, range(dims[0], dims[3]), dims[1], arrays[4], arrays[2], arrays[3], arrays[5]);
}

KERNEL void heat3d(Item<3> item, const double* __restrict__ a, double* __restrict__ b) {
    if (item.is_outside()) return;
    Index z = item.id(0), y = item.id(1), x = item.id(2), n = item.range(0), i = item.index();
    double value = a[i];
    if (z > 0 && z < n - 1 && y > 0 && y < n - 1 && x > 0 && x < n - 1) {
        value += 0.125 * (a[i + n * n] - 2.0 * a[i] + a[i - n * n]);
        value += 0.125 * (a[i + n] - 2.0 * a[i] + a[i - n]);
        value += 0.125 * (a[i + 1] - 2.0 * a[i] + a[i - 1]);
    }
    b[i] = value;
}

PEER_RANGE_KERNEL(heat3d) { LAUNCH(heat3d, range(dims[0], dims[0], dims[0]), arrays[0], arrays[1]); }

struct alignas(16) Vector {
    float x, y, z, padding;
};

KERNEL void lennard_jones(Item<1> item, int listed, const Vector* __restrict__ positions, const int* __restrict__ neighbours,
                          Vector* __restrict__ forces) {
    if (item.is_outside()) return;
    Vector own = positions[item.id()];
    float fx = 0, fy = 0, fz = 0;
    for (int slot = 0; slot < listed; slot++) {
        Vector other = positions[neighbours[slot * item.range() + item.id()]];
        float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z, r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < 6.25f) {
            float inverse2 = 1.0f / r2, inverse6 = inverse2 * inverse2 * inverse2, strength = inverse2 * inverse6 * (1.5f * inverse6 - 2.0f);
            fx += dx * strength;
            fy += dy * strength;
            fz += dz * strength;
        }
    }
    forces[item.id()] = {fx, fy, fz, 0.0f};
}

PEER_RANGE_KERNEL(lennard_jones) { LAUNCH(lennard_jones, range(dims[0] * dims[0] * dims[0]), 124, arrays[0], arrays[1], arrays[2]); }

struct Call {
    float spot, strike, years;
};

KERNEL void binomial(GroupItem<1> item, const Call* __restrict__ calls, float* __restrict__ prices) {
    LOCAL(level, float[256]);
    Call call = calls[item.group()];
    Index node = item.local();
    float step = call.years / 255, spread = 0.3f * sqrt(step), factor = exp(spread), growth = exp(0.02f * step);
    float chance = (growth - 1.0f / factor) / (factor - 1.0f / factor), down = (1.0f - chance) / growth, up = chance / growth;
    float value = fmax(call.spot * exp(spread * (2.0f * int(node) - 255)) - call.strike, 0.0f);
    for (int nodes = 255; nodes > 0; nodes--) {
        level[node] = value;
        item.barrier();
        if (node < nodes) value = down * value + up * level[node + 1];
        item.barrier();
    }
    if (node == 0) prices[item.group()] = value;
}

PEER_KERNEL(binomial) { launch_groups<binomial, 256>(range(dims[0] * 256), arrays[0], arrays[1]); }

KERNEL void pagerank_share(Item<1> item, const float* __restrict__ ranks, const int* __restrict__ links_out, float* __restrict__ shares) {
    if (!item.is_outside()) shares[item.id()] = ranks[item.id()] / links_out[item.id()];
}

KERNEL void pagerank_gather(Item<1> item, const int* __restrict__ starts, const int* __restrict__ sources, const float* __restrict__ shares,
                            float* __restrict__ ranks) {
    if (item.is_outside()) return;
    float gathered = 0;
    for (int link = starts[item.id()], end = starts[item.id() + 1]; link < end; link++) gathered += shares[sources[link]];
    ranks[item.id()] = (1.0f - 0.85f) / int(item.range()) + 0.85f * gathered;
}

PEER_RANGE_KERNEL(pagerank) {
    LAUNCH(pagerank_share, range(dims[0]), arrays[0], arrays[1], arrays[4]);
    LAUNCH(pagerank_gather, range(dims[0]), arrays[2], arrays[3], arrays[4], arrays[5]);
}

KERNEL void dct8x8(GroupItem<2> item, int width, const float* __restrict__ basis, const float* __restrict__ image,
                   float* __restrict__ coefficients) {
    LOCAL(pixels, float[8][8]);
    LOCAL(halfway, float[8][8]);
    Index v = item.local(0), u = item.local(1), i = item.id(0) * width + item.id(1);
    pixels[v][u] = image[i];
    item.barrier();
    float sum = 0;
    for (int y = 0; y < 8; y++) sum += basis[8 * v + y] * pixels[y][u];
    halfway[v][u] = sum;
    item.barrier();
    sum = 0;
    for (int x = 0; x < 8; x++) sum += halfway[v][x] * basis[8 * u + x];
    coefficients[i] = sum;
}

PEER_KERNEL(dct8x8) { launch_groups<dct8x8, 8, 8>(range(dims[0], dims[1]), dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void bilateral(Item<2> item, float space, float tone, const uint8_t* __restrict__ image, uint8_t* __restrict__ pixels) {
    if (item.is_outside()) return;
    Index y = item.id(0), x = item.id(1), height = item.range(0), width = item.range(1);
    float centre = image[item.index()], sum = 0, weights = 0;
    for (int dy = -3; dy <= 3; dy++) {
        for (int dx = -3; dx <= 3; dx++) {
            Index row = y + dy, column = x + dx;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            float value = image[row * width + column];
            float weight = exp(-(space * (dx * dx + dy * dy) + tone * ((value - centre) * (value - centre))));
            sum += weight * value;
            weights += weight;
        }
    }
    pixels[item.index()] = uint8_t(sum / weights + 0.5f);
}

PEER_RANGE_KERNEL(bilateral) { LAUNCH(bilateral, range(dims[0], dims[1]), 0.1f, 2e-4f, arrays[0], arrays[1]); }

DEVICE uint32_t scramble(uint32_t word) { return rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593; }

KERNEL void murmur3(Item<1> item, uint32_t seed, const int* __restrict__ starts, const uint8_t* __restrict__ bytes,
                    uint32_t* __restrict__ digests) {
    if (item.is_outside()) return;
    const uint8_t* key = bytes + starts[item.id()];
    int len = starts[item.id() + 1] - starts[item.id()], whole = len & ~3;
    uint32_t hash = seed, tail = 0;
    for (int at = 0; at < whole; at += 4) {
        uint32_t word;
        memcpy(&word, key + at, 4);
        hash = rotate_left(hash ^ scramble(word), 13) * 5 + 0xe6546b64;
    }
    for (int at = len - 1; at >= whole; at--) tail = tail << 8 | key[at];
    hash ^= scramble(tail) ^ len;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    digests[item.id()] = hash ^ hash >> 16;
}

PEER_RANGE_KERNEL(murmur3) { LAUNCH(murmur3, range(dims[0]), 42, arrays[0], arrays[1], arrays[2]); }

struct Sample {
    float x, y, value;
};

KERNEL void gridding(Item<1> item, int side, int entries, const float* __restrict__ window, const Sample* __restrict__ samples, float* grid) {
    if (item.is_outside()) return;
    Sample sample = samples[item.id()];
    int top = max(int(ceil(sample.y - 2.0f)), 0), bottom = min(int(sample.y + 2.0f), side - 1);
    int left = max(int(ceil(sample.x - 2.0f)), 0), right = min(int(sample.x + 2.0f), side - 1);
    float scale = entries / 4.0f;
    for (int row = top; row <= bottom; row++) {
        for (int column = left; column <= right; column++) {
            float dy = row - sample.y, dx = column - sample.x;
            int entry = (dx * dx + dy * dy) * scale;
            if (entry < entries) atomic_add(&grid[row * side + column], window[entry] * sample.value);
        }
    }
}

PEER_RANGE_KERNEL(gridding) { LAUNCH(gridding, range(dims[0]), dims[1], 256, arrays[0], arrays[1], arrays[2]); }

KERNEL void ising(Item<2> item, float coldness, const int8_t* __restrict__ white, const float* __restrict__ chances, int8_t* __restrict__ spins) {
    if (item.is_outside()) return;
    Index i = item.id(0), j = item.id(1), rows = item.range(0), columns = item.range(1);
    Index above = i == 0 ? rows - 1 : i - 1, below = i + 1 == rows ? 0 : i + 1;
    Index beside = i & 1 ? (j + 1 == columns ? 0 : j + 1) : (j == 0 ? columns - 1 : j - 1);
    int field = white[above * columns + j] + white[below * columns + j] + white[i * columns + j] + white[i * columns + beside];
    int spin = spins[item.index()];
    if (chances[item.index()] < exp(-2.0f * coldness * (field * spin))) spins[item.index()] = -spin;
}

PEER_RANGE_KERNEL(ising) { LAUNCH(ising, range(dims[0], dims[1]), 0.44f, arrays[0], arrays[1], arrays[2]); }

}
