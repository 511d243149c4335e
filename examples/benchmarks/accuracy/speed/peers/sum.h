// What a work-item does. The program defines CALLS and STEP before this, and uses MATH after it.
#define SUM(T, call) \
    T x = starts[2 * i], y = starts[2 * i + 1], sum = 0; \
    for (int turn = 0; turn < CALLS; turn++, x += T(STEP), y += T(STEP)) sum += call; \
    out[i] = sum;

#ifdef __CUDACC__
#define MATH(name, T, call) \
    __global__ void name(size_t n, const T* __restrict__ starts, T* __restrict__ out) { \
        size_t i = blockIdx.x * blockDim.x + threadIdx.x; \
        if (i < n) { SUM(T, call) } \
    } \
    PEER_KERNEL(name) { name<<<(dims[0] + 255) / 256, 256, 0, stream>>>(dims[0], (T*)arrays[0], (T*)arrays[1]); }
#define SCOPE
#else
#define MATH(name, T, call) \
    PEER_KERNEL(name) { \
        T *starts = (T*)arrays[0], *out = (T*)arrays[1]; \
        cpu().parallel_for(sycl::range(dims[0]), [=](sycl::id<1> id) { size_t i = id; SUM(T, call) }); \
    }
#define SCOPE sycl
#endif
