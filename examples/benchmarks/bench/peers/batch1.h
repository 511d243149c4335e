// The peers of `src/workloads/batch1`, whose module of the same name describes each.
namespace peer {

KERNEL void atax_rows(Item<1> item, int columns, const float* __restrict__ a, const float* __restrict__ x, float* __restrict__ products) {
    if (item.is_outside()) return;
    float sum = 0;
    for (int j = 0; j < columns; j++) sum += a[item.id() * columns + j] * x[j];
    products[item.id()] = sum;
}

KERNEL void atax_columns(Item<1> item, int rows, const float* __restrict__ a, const float* __restrict__ products, float* __restrict__ y) {
    if (item.is_outside()) return;
    float sum = 0;
    for (int i = 0; i < rows; i++) sum += a[i * item.range() + item.id()] * products[i];
    y[item.id()] = sum;
}

PEER_RANGE_KERNEL(atax) {
    LAUNCH(atax_rows, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2]);
    LAUNCH(atax_columns, range(dims[1]), dims[0], arrays[0], arrays[2], arrays[3]);
}

KERNEL void syrk(Item<2> item, int depth, double alpha, double beta, const double* __restrict__ a, const double* __restrict__ c,
                 double* __restrict__ out) {
    if (item.is_outside()) return;
    Index i = item.id(0), j = item.id(1);
    double value = c[item.index()];
    if (j <= i) {
        double sum = 0;
        for (int k = 0; k < depth; k++) sum += a[i * depth + k] * a[j * depth + k];
        value = alpha * sum + beta * value;
    }
    out[item.index()] = value;
}

PEER_RANGE_KERNEL(syrk) { LAUNCH(syrk, range(dims[0], dims[0]), dims[1], 1.5, 1.2, arrays[0], arrays[1], arrays[2]); }

KERNEL void hotspot3d(Item<3> item, float across, float along, float up, float step, const float* __restrict__ t,
                      const float* __restrict__ power, float* __restrict__ next) {
    if (item.is_outside()) return;
    Index z = item.id(0), y = item.id(1), x = item.id(2), columns = item.range(2), layer = item.range(1) * columns, i = item.index();
    float west_east = t[x == 0 ? i : i - 1] + t[x == columns - 1 ? i : i + 1];
    float north_south = t[y == 0 ? i : i - columns] + t[y == item.range(1) - 1 ? i : i + columns];
    float below_above = t[z == 0 ? i : i - layer] + t[z == item.range(0) - 1 ? i : i + layer];
    float centre = 1.0f - (2.0f * across + 2.0f * along + 3.0f * up);
    next[i] = centre * t[i] + across * west_east + along * north_south + up * (below_above + 80.0f) + step * power[i];
}

PEER_RANGE_KERNEL(hotspot3d) {
    LAUNCH(hotspot3d, range(dims[0], dims[1], dims[2]), 0.11f, 0.09f, 0.05f, 0.3f, arrays[0], arrays[1], arrays[2]);
}

constexpr int PER_BOX = 128;

struct alignas(16) Four {
    float v, x, y, z;
};

KERNEL void lavamd(GroupItem<1> item, const int* __restrict__ starts, const int* __restrict__ boxes, const Four* __restrict__ particles,
                   const float* __restrict__ charges, Four* __restrict__ forces) {
    LOCAL(near, Four[PER_BOX]);
    LOCAL(near_charges, float[PER_BOX]);
    Index home = item.group(), local = item.local();
    Four own = particles[item.id()], sum = {};
    for (int k = starts[home], end = starts[home + 1]; k < end; k++) {
        Index source = boxes[k] * PER_BOX + local;
        near[local] = particles[source];
        near_charges[local] = charges[source];
        item.barrier();
        for (int j = 0; j < PER_BOX; j++) {
            Four other = near[j];
            float r2 = own.v + other.v - (own.x * other.x + own.y * other.y + own.z * other.z);
            float potential = near_charges[j] * exp(-0.5f * r2);
            sum.v += potential;
            sum.x += 2.0f * potential * (own.x - other.x);
            sum.y += 2.0f * potential * (own.y - other.y);
            sum.z += 2.0f * potential * (own.z - other.z);
        }
        item.barrier();
    }
    forces[item.id()] = sum;
}

PEER_KERNEL(lavamd) {
    launch_groups<lavamd, PER_BOX>(range(dims[0] * dims[0] * dims[0] * PER_BOX), arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]);
}

KERNEL void kmeans(Item<1> item, int features, int count, const float* __restrict__ points, const float* __restrict__ centres,
                   int* __restrict__ clusters) {
    if (item.is_outside()) return;
    int nearest = 0;
    float least = FLT_MAX;
    for (int centre = 0; centre < count; centre++) {
        float distance = 0;
        for (int feature = 0; feature < features; feature++) {
            float difference = points[feature * item.range() + item.id()] - centres[centre * features + feature];
            distance += difference * difference;
        }
        if (distance < least) nearest = centre, least = distance;
    }
    clusters[item.id()] = nearest;
}

PEER_RANGE_KERNEL(kmeans) { LAUNCH(kmeans, range(dims[0]), dims[1], dims[2], arrays[0], arrays[1], arrays[2]); }

KERNEL void pathfinder(GroupItem<1> item, int rows, int columns, const int* __restrict__ wall, const int* __restrict__ start,
                       int* __restrict__ end) {
    LOCAL(costs, int[256]);
    Index local = item.local(), column = item.group() * (256 - 2 * rows) + local - rows;
    bool is_inside = column >= 0 && column < columns;
    int cost = is_inside ? start[column] : INT_MAX / 2;
    for (int row = 0; row < rows; row++) {
        costs[local] = cost;
        item.barrier();
        if (is_inside) cost = min(min(cost, costs[max(local - 1, 0)]), costs[min(local + 1, 255)]) + wall[row * columns + column];
        item.barrier();
    }
    if (is_inside && local >= rows && local < 256 - rows) end[column] = cost;
}

PEER_KERNEL(pathfinder) {
    launch_groups<pathfinder, 256>(range(div_ceil(dims[1], 256 - 2 * dims[0]) * 256), dims[0], dims[1], arrays[0], arrays[1], arrays[2]);
}

struct GraphNode {
    int first_edge, degree;
};

KERNEL void bfs(Item<1> item, int level, const GraphNode* __restrict__ nodes, const int* __restrict__ edges, const int* __restrict__ levels,
                int* __restrict__ next) {
    if (item.is_outside() || levels[item.id()] != level) return;
    GraphNode node = nodes[item.id()];
    for (int edge = node.first_edge; edge < node.first_edge + node.degree; edge++) {
        int neighbour = edges[edge];
        if (levels[neighbour] == -1) next[neighbour] = level + 1;
    }
}

PEER_RANGE_KERNEL(bfs) { LAUNCH(bfs, range(dims[0]), 3, arrays[0], arrays[1], arrays[2], arrays[3]); }

constexpr int ORDER = 16;

struct TreeNode {
    uint32_t keys[ORDER], children[ORDER];
};

KERNEL void btree(Item<1> item, int height, const TreeNode* __restrict__ nodes, const uint32_t* __restrict__ keys,
                  uint32_t* __restrict__ records) {
    if (item.is_outside()) return;
    uint32_t key = keys[item.id()], record = 0;
    const TreeNode* node = nodes;
    for (int level = 1; level < height; level++) {
        int slot = 0;
        while (slot < ORDER - 1 && node->keys[slot + 1] <= key) slot++;
        node = nodes + node->children[slot];
    }
    for (int slot = 0; slot < ORDER; slot++) {
        if (node->keys[slot] == key) {
            record = node->children[slot];
            break;
        }
    }
    records[item.id()] = record;
}

PEER_RANGE_KERNEL(btree) { LAUNCH(btree, range(dims[0]), dims[1], arrays[0], arrays[1], arrays[2]); }

KERNEL void sobel(Item<2> item, const uint8_t* __restrict__ image, uint8_t* __restrict__ edges) {
    if (item.is_outside()) return;
    Index y = item.id(0), x = item.id(1), row = 3 * item.range(1), i = 3 * item.index();
    if (y == 0 || x == 0 || y == item.range(0) - 1 || x == item.range(1) - 1) {
        edges[i] = edges[i + 1] = edges[i + 2] = 0;
        return;
    }
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
        const uint8_t *level = image + i + channel, *above = level - row, *below = level + row;
        int gx = above[3] - above[-3] + 2 * (level[3] - level[-3]) + below[3] - below[-3];
        int gy = below[-3] - above[-3] + 2 * (below[0] - above[0]) + below[3] - above[3];
        edges[i + channel] = min((abs(gx) + abs(gy)) / 2, 255);
    }
}

PEER_RANGE_KERNEL(sobel) { LAUNCH(sobel, range(dims[0], dims[1]), arrays[0], arrays[1]); }

DEVICE uint8_t doubled(uint8_t byte) { return byte << 1 ^ (byte >> 7) * 0x1b; }

KERNEL void aes(Item<1> item, const uint8_t* __restrict__ sbox, const uint8_t* __restrict__ keys, const uint8_t* __restrict__ plain,
                uint8_t* __restrict__ cipher) {
    if (item.is_outside()) return;
    uint8_t state[16], next[16];
#pragma unroll
    for (int i = 0; i < 16; i++) state[i] = plain[16 * item.id() + i] ^ keys[i];
    for (int round = 1; round <= 10; round++) {
#pragma unroll
        for (int i = 0; i < 16; i++) next[i] = sbox[state[5 * i % 16]];
        if (round < 10) {
#pragma unroll
            for (int i = 0; i < 16; i += 4) {
                uint8_t a = next[i], b = next[i + 1], c = next[i + 2], d = next[i + 3], all = a ^ b ^ c ^ d;
                next[i] ^= all ^ doubled(a ^ b);
                next[i + 1] ^= all ^ doubled(b ^ c);
                next[i + 2] ^= all ^ doubled(c ^ d);
                next[i + 3] ^= all ^ doubled(d ^ a);
            }
        }
#pragma unroll
        for (int i = 0; i < 16; i++) state[i] = next[i] ^ keys[16 * round + i];
    }
#pragma unroll
    for (int i = 0; i < 16; i++) cipher[16 * item.id() + i] = state[i];
}

PEER_RANGE_KERNEL(aes) { LAUNCH(aes, range(dims[0]), arrays[0], arrays[1], arrays[2], arrays[3]); }

DEVICE float uniform(uint32_t& state) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return float((state >> 8) + 1) / float(1 << 24);
}

KERNEL void asian(Item<1> item, int steps, float drift, float volatility, const uint32_t* __restrict__ seeds, float* __restrict__ payoffs) {
    if (item.is_outside()) return;
    uint32_t state = seeds[item.id()] | 1;
    float price = 100, total = 0;
    for (int step = 0; step < steps; step++) {
        float radius = sqrt(-2.0f * log(uniform(state)));
        price *= exp(drift + volatility * (radius * cos(6.2831853f * uniform(state))));
        total += price;
    }
    payoffs[item.id()] = fmax(total / steps - 95.0f, 0.0f);
}

PEER_RANGE_KERNEL(asian) { LAUNCH(asian, range(dims[0]), dims[1], 2e-4f, 0.025f, arrays[0], arrays[1]); }

KERNEL void lbm(Item<2> item, float omega, const float* __restrict__ cells, const uint8_t* __restrict__ obstacles, float* __restrict__ next) {
    if (item.is_outside()) return;
    constexpr int DX[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[] = {0, 0, 1, 0, -1, 1, 1, -1, -1}, OPPOSITE[] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    constexpr float WEIGHTS[] = {4.0f / 9, 1.0f / 9, 1.0f / 36};
    Index y = item.id(0), x = item.id(1), height = item.range(0), width = item.range(1), i = item.index();
    Index rows[] = {y + 1 == height ? 0 : y + 1, y, y == 0 ? height - 1 : y - 1};
    Index columns[] = {x + 1 == width ? 0 : x + 1, x, x == 0 ? width - 1 : x - 1};
    float f[9], density = 0;
#pragma unroll
    for (int k = 0; k < 9; k++) density += f[k] = cells[9 * (rows[DY[k] + 1] * width + columns[DX[k] + 1]) + k];
    if (obstacles[i]) {
#pragma unroll
        for (int k = 0; k < 9; k++) next[9 * i + k] = f[OPPOSITE[k]];
        return;
    }
    float ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density, uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
#pragma unroll
    for (int k = 0; k < 9; k++) {
        float along = DX[k] * ux + DY[k] * uy, shape = 1.0f + 3.0f * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy);
        next[9 * i + k] = f[k] + omega * (WEIGHTS[(k + 3) / 4] * density * shape - f[k]);
    }
}

PEER_RANGE_KERNEL(lbm) { LAUNCH(lbm, range(dims[0], dims[1]), 1.85f, arrays[0], arrays[1], arrays[2]); }

}
