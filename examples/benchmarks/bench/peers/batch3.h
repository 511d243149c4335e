// The peers of `src/workloads/batch3`, whose module of the same name describes each.
namespace peer {

KERNEL void doitgen(Item<3> item, const float* __restrict__ a, const float* __restrict__ c4, float* __restrict__ sums) {
    if (item.is_outside()) return;
    Index p = item.id(2), np = item.range(2), line = (item.id(0) * item.range(1) + item.id(1)) * np;
    float sum = 0;
    for (Index s = 0; s < np; s++) sum += a[line + s] * c4[s * np + p];
    sums[line + p] = sum;
}

PEER_RANGE_KERNEL(doitgen) { LAUNCH(doitgen, range(dims[0], dims[1], dims[2]), arrays[0], arrays[1], arrays[2]); }

KERNEL void fdtd_ey(Item<2> item, float source, const float* __restrict__ hz, float* __restrict__ ey) {
    if (item.is_outside()) return;
    Index i = item.index();
    if (item.id(0) == 0) ey[i] = source;
    else ey[i] -= 0.5f * (hz[i] - hz[i - item.range(1)]);
}

KERNEL void fdtd_ex(Item<2> item, const float* __restrict__ hz, float* __restrict__ ex) {
    if (item.is_outside()) return;
    Index i = item.index();
    if (item.id(1) > 0) ex[i] -= 0.5f * (hz[i] - hz[i - 1]);
}

KERNEL void fdtd_hz(Item<2> item, const float* __restrict__ ex, const float* __restrict__ ey, float* __restrict__ hz) {
    Index i = item.index(), columns = item.range(1);
    if (item.id(0) < item.range(0) - 1 && item.id(1) < columns - 1) hz[i] -= 0.7f * (ex[i + 1] - ex[i] + ey[i + columns] - ey[i]);
}

PEER_RANGE_KERNEL(fdtd2d) {
    LAUNCH(fdtd_ey, range(dims[0], dims[1]), 0.25f, arrays[2], arrays[1]);
    LAUNCH(fdtd_ex, range(dims[0], dims[1]), arrays[2], arrays[0]);
    LAUNCH(fdtd_hz, range(dims[0], dims[1]), arrays[0], arrays[1], arrays[2]);
}

struct alignas(16) Atom {
    float z, y, x, charge;
};

KERNEL void cutcp(Item<3> item, int side, const Atom* __restrict__ atoms, float* __restrict__ potentials) {
    if (item.is_outside()) return;
    int z = item.id(0), y = item.id(1), x = item.id(2);
    float sum = 0;
    for (int layer = 0; layer < 3; layer++) {
        for (int row = 0; row < 3; row++) {
            for (int column = 0; column < 3; column++) {
                const Atom* bin = atoms + 8 * (((z / 8 + layer) * side + y / 8 + row) * side + x / 8 + column);
                for (int k = 0; k < 8; k++) {
                    Atom atom = bin[k];
                    if (atom.charge == 0.0f) break;
                    float dx = atom.x - 0.5f * x, dy = atom.y - 0.5f * y, dz = atom.z - 0.5f * z, r2 = dx * dx + dy * dy + dz * dz;
                    if (r2 < 16.0f) {
                        float fade = 1.0f - r2 / 16.0f;
                        sum += atom.charge * rsqrt(r2) * fade * fade;
                    }
                }
            }
        }
    }
    potentials[item.index()] = sum;
}

PEER_RANGE_KERNEL(cutcp) { LAUNCH(cutcp, range(dims[0], dims[0], dims[0]), div_ceil(dims[0], 8) + 2, arrays[0], arrays[1]); }

KERNEL void backprop(GroupItem<2> item, const float* __restrict__ inputs, const float* __restrict__ weights, float* __restrict__ partial_sums) {
    LOCAL(nodes, float[16]);
    LOCAL(products, float[16][16]);
    Index y = item.local(0), x = item.local(1), row = item.group(0) * 16 + y;
    if (x == 0) nodes[y] = inputs[row];
    item.barrier();
    products[y][x] = weights[row * 16 + x] * nodes[y];
    item.barrier();
#pragma unroll
    for (int distance = 1; distance < 16; distance *= 2) {
        if ((y & (2 * distance - 1)) == 0) products[y][x] += products[y + distance][x];
        item.barrier();
    }
    if (y == 0) partial_sums[item.group(0) * 16 + x] = products[0][x];
}

PEER_KERNEL(backprop) { launch_groups<backprop, 16, 16>(range(dims[0], 16), arrays[0], arrays[1], arrays[2]); }

struct Point {
    float weight, cost;
    int centre;
};

KERNEL void streamcluster(Item<1> item, int candidate, int dimensions, const Point* __restrict__ points,
                          const float* __restrict__ coordinates, float* __restrict__ gains) {
    if (item.is_outside()) return;
    Index i = item.id(), n = item.range();
    float distance = 0;
    for (int axis = 0; axis < dimensions; axis++) {
        float difference = coordinates[axis * n + i] - coordinates[axis * n + candidate];
        distance += difference * difference;
    }
    float change = distance * points[i].weight - points[i].cost, *own = gains + 11 * i;
    for (int k = 0; k < 11; k++) own[k] = 0;
    if (change < 0) own[0] = change;
    else own[1 + points[i].centre] = -change;
}

PEER_RANGE_KERNEL(streamcluster) { LAUNCH(streamcluster, range(dims[0]), dims[0] / 3, dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void smith_waterman(Item<1> item, const uint8_t* __restrict__ query, const int* __restrict__ starts, const uint8_t* __restrict__ bases,
                           int* __restrict__ scores) {
    if (item.is_outside()) return;
    int row[32] = {}, best = 0;
    for (int at = starts[item.id()], end = starts[item.id() + 1]; at < end; at++) {
        int base = bases[at], diagonal = 0, left = 0;
#pragma unroll
        for (int k = 0; k < 32; k++) {
            int aligned = diagonal + (base == query[k] ? 2 : -1);
            diagonal = row[k];
            row[k] = left = max(max(aligned, diagonal - 2), max(left - 2, 0));
            best = max(best, left);
        }
    }
    scores[item.id()] = best;
}

PEER_RANGE_KERNEL(smith_waterman) { LAUNCH(smith_waterman, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3]); }

struct GridPoint {
    double energy, sections[5];
};

struct Ingredient {
    uint64_t nuclide;
    double density;
};

DEVICE double draw(uint64_t& seed) {
    seed = seed * 2806196910506780709 + 1;
    return double(seed >> 11) / double(1ull << 53);
}

KERNEL void xsbench(Item<1> item, int points, int materials, const int* __restrict__ starts, const Ingredient* __restrict__ ingredients,
                    const GridPoint* __restrict__ grids, double* __restrict__ totals) {
    if (item.is_outside()) return;
    uint64_t seed = item.id() * 0x9e3779b97f4a7c15;
    double energy = draw(seed), sums[5] = {};
    int material = draw(seed) * materials;
    for (int j = starts[material], end = starts[material + 1]; j < end; j++) {
        const GridPoint* grid = grids + int(ingredients[j].nuclide) * points;
        int low = 0, high = points - 1;
        while (high - low > 1) {
            int middle = (low + high) >> 1;
            if (grid[middle].energy > energy) high = middle;
            else low = middle;
        }
        const GridPoint &below = grid[low], &above = grid[high];
        double fraction = (above.energy - energy) / (above.energy - below.energy);
        for (int k = 0; k < 5; k++) sums[k] += ingredients[j].density * (above.sections[k] - fraction * (above.sections[k] - below.sections[k]));
    }
    for (int k = 0; k < 5; k++) totals[5 * item.id() + k] = sums[k];
}

PEER_RANGE_KERNEL(xsbench) { LAUNCH(xsbench, range(dims[0]), dims[1], 8, arrays[0], arrays[1], arrays[2], arrays[3]); }

KERNEL void sad(Item<3> item, const uint8_t* __restrict__ frame, const uint8_t* __restrict__ reference, uint16_t* __restrict__ sums) {
    if (item.is_outside()) return;
    int top = 4 * item.id(0), left = 4 * item.id(1), offset = item.id(2), height = 4 * item.range(0), width = 4 * item.range(1);
    int dy = offset / 17 - 8, dx = offset % 17 - 8, total = 0;
#pragma unroll
    for (int row = 0; row < 4; row++) {
#pragma unroll
        for (int column = 0; column < 4; column++) {
            int y = top + row, x = left + column;
            total += abs(frame[y * width + x] - reference[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)]);
        }
    }
    sums[item.index()] = total;
}

PEER_RANGE_KERNEL(sad) { LAUNCH(sad, range(dims[0] / 4, dims[1] / 4, 17 * 17), arrays[0], arrays[1], arrays[2]); }

KERNEL void sha1(Item<1> item, const uint32_t* __restrict__ blocks, uint32_t* __restrict__ digests) {
    if (item.is_outside()) return;
    constexpr uint32_t START[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint32_t w[16], a = START[0], b = START[1], c = START[2], d = START[3], e = START[4];
#pragma unroll
    for (int t = 0; t < 16; t++) {
        uint32_t word = blocks[16 * item.id() + t];
        w[t] = word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
    }
#pragma unroll
    for (int t = 0; t < 80; t++) {
        if (t >= 16) w[t % 16] = rotate_left(w[(t + 13) % 16] ^ w[(t + 8) % 16] ^ w[(t + 2) % 16] ^ w[t % 16], 1);
        uint32_t mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                         : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = rotate_left(a, 5) + mixed + e + w[t % 16];
        e = d, d = c, c = rotate_left(b, 30), b = a, a = next;
    }
    uint32_t end[] = {a, b, c, d, e};
#pragma unroll
    for (int k = 0; k < 5; k++) digests[5 * item.id() + k] = START[k] + end[k];
}

PEER_RANGE_KERNEL(sha1) { LAUNCH(sha1, range(dims[0]), arrays[0], arrays[1]); }

struct Edge {
    uint32_t to, length;
};

KERNEL void sssp(Item<1> item, const int* __restrict__ starts, const Edge* __restrict__ edges, const uint32_t* __restrict__ distances,
                 uint32_t* next) {
    if (item.is_outside()) return;
    uint32_t distance = distances[item.id()];
    if (distance == UINT32_MAX) return;
    for (int k = starts[item.id()], end = starts[item.id() + 1]; k < end; k++) {
        Edge edge = edges[k];
        if (distance + edge.length < distances[edge.to]) atomic_min(&next[edge.to], distance + edge.length);
    }
}

PEER_RANGE_KERNEL(sssp) { LAUNCH(sssp, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3]); }

}
