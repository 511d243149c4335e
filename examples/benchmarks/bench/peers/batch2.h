// The peers of `src/workloads/batch2`, whose module of the same name describes each.
namespace peer {

KERNEL void column_means(Item<1> item, int rows, const float* __restrict__ data, float* __restrict__ means) {
    if (item.is_outside()) return;
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += data[row * item.range() + item.id()];
    means[item.id()] = sum / rows;
}

KERNEL void covariance(Item<2> item, int rows, const float* __restrict__ data, const float* __restrict__ means, float* __restrict__ out) {
    if (item.is_outside()) return;
    Index i = item.id(0), j = item.id(1), columns = item.range(1);
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += (data[row * columns + i] - means[i]) * (data[row * columns + j] - means[j]);
    out[item.index()] = sum / (rows - 1);
}

PEER_RANGE_KERNEL(covariance) {
    LAUNCH(column_means, range(dims[1]), dims[0], arrays[0], arrays[1]);
    LAUNCH(covariance, range(dims[1], dims[1]), dims[0], arrays[0], arrays[1], arrays[2]);
}

KERNEL void gemver_update(Item<2> item, const double* __restrict__ a, const double* __restrict__ u, const double* __restrict__ v,
                          double* __restrict__ b) {
    if (item.is_outside()) return;
    Index i = item.id(0), j = item.id(1);
    b[item.index()] = a[item.index()] + u[2 * i] * v[2 * j] + u[2 * i + 1] * v[2 * j + 1];
}

KERNEL void gemver_x(Item<1> item, const double* __restrict__ b, const double* __restrict__ y, const double* __restrict__ z,
                     double* __restrict__ x) {
    if (item.is_outside()) return;
    Index i = item.id(), n = item.range();
    double sum = z[i];
    for (int j = 0; j < n; j++) sum += 1.2 * b[j * n + i] * y[j];
    x[i] = sum;
}

KERNEL void gemver_w(Item<1> item, const double* __restrict__ b, const double* __restrict__ x, double* __restrict__ w) {
    if (item.is_outside()) return;
    Index i = item.id(), n = item.range();
    double sum = 0;
    for (int j = 0; j < n; j++) sum += 1.5 * b[i * n + j] * x[j];
    w[i] = sum;
}

PEER_RANGE_KERNEL(gemver) {
    LAUNCH(gemver_update, range(dims[0], dims[0]), arrays[0], arrays[1], arrays[2], arrays[5]);
    LAUNCH(gemver_x, range(dims[0]), arrays[5], arrays[3], arrays[4], arrays[6]);
    LAUNCH(gemver_w, range(dims[0]), arrays[5], arrays[6], arrays[7]);
}

struct Gradients {
    float north, south, west, east;
};

DEVICE Gradients gradients(Item<2> item, const float* image) {
    Index row = item.id(0), column = item.id(1), columns = item.range(1), i = item.index();
    return {image[row > 0 ? i - columns : i] - image[i], image[row + 1 < item.range(0) ? i + columns : i] - image[i],
            image[column > 0 ? i - 1 : i] - image[i], image[column + 1 < columns ? i + 1 : i] - image[i]};
}

KERNEL void srad_coefficients(Item<2> item, const float* __restrict__ image, float* __restrict__ coefficients) {
    if (item.is_outside()) return;
    constexpr float SPECKLE = 0.05f;
    Gradients d = gradients(item, image);
    float centre = image[item.index()];
    float squared = (d.north * d.north + d.south * d.south + d.west * d.west + d.east * d.east) / (centre * centre);
    float laplacian = (d.north + d.south + d.west + d.east) / centre, scale = 1.0f + 0.25f * laplacian;
    float q = (0.5f * squared - laplacian * laplacian / 16.0f) / (scale * scale);
    coefficients[item.index()] = clamp(1.0f / (1.0f + (q - SPECKLE) / (SPECKLE * (1.0f + SPECKLE))), 0.0f, 1.0f);
}

KERNEL void srad_update(Item<2> item, const float* __restrict__ image, const float* __restrict__ coefficients, float* __restrict__ next) {
    if (item.is_outside()) return;
    Index row = item.id(0), column = item.id(1), columns = item.range(1), i = item.index();
    Gradients d = gradients(item, image);
    float below = coefficients[min(row + 1, item.range(0) - 1) * columns + column];
    float right = coefficients[row * columns + min(column + 1, columns - 1)];
    next[i] = image[i] + 0.125f * (coefficients[i] * (d.north + d.west) + below * d.south + right * d.east);
}

PEER_RANGE_KERNEL(srad) {
    LAUNCH(srad_coefficients, range(dims[0], dims[1]), arrays[0], arrays[1]);
    LAUNCH(srad_update, range(dims[0], dims[1]), arrays[0], arrays[1], arrays[2]);
}

struct Sample {
    float kx, ky, kz, magnitude;
};

struct Complex {
    float re, im;
};

KERNEL void mri_q(Item<1> item, int count, const Sample* __restrict__ samples, const float* __restrict__ x, const float* __restrict__ y,
                  const float* __restrict__ z, Complex* __restrict__ q) {
    if (item.is_outside()) return;
    Index i = item.id();
    float re = 0, im = 0;
    for (int k = 0; k < count; k++) {
        float phase = 6.2831853f * (samples[k].kx * x[i] + samples[k].ky * y[i] + samples[k].kz * z[i]);
        re += samples[k].magnitude * cos(phase);
        im += samples[k].magnitude * sin(phase);
    }
    q[i] = {re, im};
}

PEER_RANGE_KERNEL(mri_q) { LAUNCH(mri_q, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]); }

KERNEL void knn(Item<1> item, int count, const float* __restrict__ points, const float* __restrict__ queries, int* __restrict__ nearest) {
    if (item.is_outside()) return;
    constexpr int K = 8;
    Index i = item.id();
    int indices[K];
    float x = queries[3 * i], y = queries[3 * i + 1], z = queries[3 * i + 2], distances[K];
    for (int k = 0; k < K; k++) distances[k] = FLT_MAX, indices[k] = 0;
    for (int j = 0; j < count; j++) {
        float dx = points[3 * j] - x, dy = points[3 * j + 1] - y, dz = points[3 * j + 2] - z, distance = dx * dx + dy * dy + dz * dz;
        if (distance >= distances[K - 1]) continue;
        int slot = K - 1;
        for (; slot > 0 && distances[slot - 1] > distance; slot--) distances[slot] = distances[slot - 1], indices[slot] = indices[slot - 1];
        distances[slot] = distance, indices[slot] = j;
    }
    for (int k = 0; k < K; k++) nearest[K * i + k] = indices[k];
}

PEER_RANGE_KERNEL(knn) { LAUNCH(knn, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void needleman(GroupItem<1> item, const int* __restrict__ similarity, const uint8_t* __restrict__ first,
                      const uint8_t* __restrict__ second, int* __restrict__ scores) {
    constexpr int LEN = 32, GAP = 10;
    LOCAL(tile, int[LEN + 1][LEN + 1]);
    Index row = item.local() + 1;
    const int* matches = similarity + 24 * first[item.id()];
    const uint8_t* other = second + item.group() * LEN;
    tile[row][0] = tile[0][row] = -GAP * row;
    if (row == 1) tile[0][0] = 0;
    item.barrier();
    for (int diagonal = 2; diagonal <= 2 * LEN; diagonal++) {
        Index column = diagonal - row;
        if (column >= 1 && column <= LEN) {
            int aligned = tile[row - 1][column - 1] + matches[other[column - 1]];
            tile[row][column] = max(aligned, max(tile[row - 1][column], tile[row][column - 1]) - GAP);
        }
        item.barrier();
    }
    if (row == 1) scores[item.group()] = tile[LEN][LEN];
}

PEER_KERNEL(needleman) { launch_groups<needleman, 32>(range(dims[0] * 32), arrays[0], arrays[1], arrays[2], arrays[3]); }

struct Cell {
    float x, y, mass, size;
    int children[4];
};

KERNEL void barnes_hut(Item<1> item, const Cell* __restrict__ cells, const float* __restrict__ bodies, float* __restrict__ pulls) {
    if (item.is_outside()) return;
    Index i = item.id();
    int stack[64], depth = 1;
    float x = bodies[2 * i], y = bodies[2 * i + 1], ax = 0, ay = 0;
    stack[0] = 0;
    while (depth > 0) {
        const Cell& cell = cells[stack[--depth]];
        float dx = cell.x - x, dy = cell.y - y, squared = dx * dx + dy * dy + 1e-4f;
        if (cell.size * cell.size < 0.25f * squared) {
            float inverse = rsqrt(squared), strength = cell.mass * (inverse * inverse * inverse);
            ax += dx * strength;
            ay += dy * strength;
        } else {
            for (int child : cell.children)
                if (child != 0) stack[depth++] = child;
        }
    }
    pulls[2 * i] = ax;
    pulls[2 * i + 1] = ay;
}

PEER_RANGE_KERNEL(barnes_hut) { LAUNCH(barnes_hut, range(dims[0]), arrays[0], arrays[1], arrays[2]); }

struct alignas(4) Rgba {
    uint8_t r, g, b, a;
};

DEVICE uint8_t middle(const uint8_t (&values)[9]) {
    int found = 0;
    for (int bit = 7; bit >= 0; bit--) {
        int guess = found | 1 << bit, count = 0;
#pragma unroll
        for (int k = 0; k < 9; k++) count += values[k] >= guess;
        if (count >= 5) found = guess;
    }
    return found;
}

KERNEL void median(Item<2> item, const Rgba* __restrict__ image, Rgba* __restrict__ pixels) {
    if (item.is_outside()) return;
    Index y = item.id(0), x = item.id(1), height = item.range(0), width = item.range(1);
    uint8_t r[9], g[9], b[9];
#pragma unroll
    for (int k = 0; k < 9; k++) {
        Rgba pixel = image[clamp(y + k / 3 - 1, 0, height - 1) * width + clamp(x + k % 3 - 1, 0, width - 1)];
        r[k] = pixel.r, g[k] = pixel.g, b[k] = pixel.b;
    }
    pixels[item.index()] = {middle(r), middle(g), middle(b), image[item.index()].a};
}

PEER_RANGE_KERNEL(median) { LAUNCH(median, range(dims[0], dims[1]), arrays[0], arrays[1]); }

struct CrcTable {
    uint64_t entries[256];
};

constexpr CrcTable crc_table() {
    CrcTable table = {};
    for (int byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xc96c5795d7870f42;
        table.entries[byte] = crc;
    }
    return table;
}

TABLE CrcTable CRC = crc_table();

KERNEL void crc64(Item<1> item, int len, const uint8_t* __restrict__ bytes, uint64_t* __restrict__ checksums) {
    if (item.is_outside()) return;
    uint64_t crc = UINT64_MAX;
    for (int k = 0; k < len; k++) crc = CRC.entries[uint8_t(crc) ^ bytes[item.id() * len + k]] ^ crc >> 8;
    checksums[item.id()] = ~crc;
}

PEER_RANGE_KERNEL(crc64) { LAUNCH(crc64, range(dims[0]), dims[1], arrays[0], arrays[1]); }

KERNEL void spmv_jds(Item<1> item, const int* __restrict__ lengths, const int* __restrict__ diagonals, const int* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, float* __restrict__ y) {
    if (item.is_outside()) return;
    Index row = item.id();
    int length = lengths[row];
    float sum = 0;
    for (int k = 0; k < length; k++) {
        Index entry = diagonals[k] + row;
        sum += values[entry] * x[columns[entry]];
    }
    y[row] = sum;
}

PEER_RANGE_KERNEL(spmv_jds) { LAUNCH(spmv_jds, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5]); }

KERNEL void tpacf(GroupItem<1> item, int n, int count, int edge_count, const float* __restrict__ edges, const float* __restrict__ data,
                  const float* __restrict__ others, uint32_t* totals) {
    constexpr int BINS = 20;
    LOCAL(counts, uint32_t[BINS]);
    Index i = item.id(), local = item.local();
    if (local < BINS) counts[local] = 0;
    item.barrier();
    if (i < n) {
        float x = data[3 * i], y = data[3 * i + 1], z = data[3 * i + 2];
        for (int j = 0; j < count; j++) {
            float cosine = x * others[3 * j] + y * others[3 * j + 1] + z * others[3 * j + 2];
            int base = 0;
            for (int size = edge_count; size > 1; size -= size / 2) base += edges[base + size / 2] > cosine ? size / 2 : 0;
            local_atomic_add(&counts[base + (edges[base] > cosine)], 1u);
        }
    }
    item.barrier();
    if (local < BINS) atomic_add(&totals[local], counts[local]);
}

PEER_KERNEL(tpacf) { launch_groups<tpacf, 256>(range(dims[0]), dims[0], dims[1], 19, arrays[0], arrays[1], arrays[2], arrays[3]); }

struct Vector {
    float x, y, z;
};

struct State {
    float density;
    Vector momentum;
    float energy;
};

struct Derived {
    Vector velocity;
    float pressure, wave;
};

DEVICE float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

DEVICE Derived derive(State state) {
    Vector velocity = {state.momentum.x / state.density, state.momentum.y / state.density, state.momentum.z / state.density};
    float squared = dot(velocity, velocity), pressure = (1.4f - 1.0f) * (state.energy - 0.5f * state.density * squared);
    return {velocity, pressure, sqrt(squared) + sqrt(1.4f * pressure / state.density)};
}

KERNEL void cfd(Item<1> item, const int* __restrict__ neighbours, const Vector* __restrict__ normals, const State* __restrict__ states,
                State* __restrict__ fluxes) {
    if (item.is_outside()) return;
    State own = states[item.id()], sum = {};
    Derived a = derive(own);
#pragma unroll
    for (int k = 0; k < 4; k++) {
        Index face = k * item.range() + item.id();
        int neighbour = neighbours[face];
        Vector normal = normals[face];
        if (neighbour == -1) {
            sum.momentum.x += normal.x * a.pressure;
            sum.momentum.y += normal.y * a.pressure;
            sum.momentum.z += normal.z * a.pressure;
            continue;
        }
        State other = states[neighbour];
        Derived b = derive(other);
        float viscosity = -0.1f * sqrt(dot(normal, normal)) * (a.wave + b.wave), pressure = a.pressure + b.pressure;
        float out = 0.5f * dot(normal, a.velocity), other_out = 0.5f * dot(normal, b.velocity);
        auto through = [=](float own, float other) { return viscosity * (own - other) + out * own + other_out * other; };
        sum.density += through(own.density, other.density);
        sum.energy += through(own.energy, other.energy) + out * a.pressure + other_out * b.pressure;
        sum.momentum.x += through(own.momentum.x, other.momentum.x) + 0.5f * normal.x * pressure;
        sum.momentum.y += through(own.momentum.y, other.momentum.y) + 0.5f * normal.y * pressure;
        sum.momentum.z += through(own.momentum.z, other.momentum.z) + 0.5f * normal.z * pressure;
    }
    fluxes[item.id()] = sum;
}

PEER_RANGE_KERNEL(cfd) { LAUNCH(cfd, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3]); }

}
