// What `common.h` lists, in SYCL.
#include <sycl/sycl.hpp>

// Never destroyed, since the runtime may be gone by the time this library is.
static sycl::queue& cpu() {
    static auto* created = new sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order());
    return *created;
}

void* peer_allocate(size_t bytes) { return sycl::malloc_device(bytes, cpu()); }
void peer_wait() { cpu().wait_and_throw(); }
void peer_free(void* memory) { sycl::free(memory, cpu()); }
void peer_upload(void* to, const void* from, size_t bytes) { cpu().memcpy(to, from, bytes).wait(); }
void peer_download(void* to, const void* from, size_t bytes) { cpu().memcpy(to, from, bytes).wait(); }

#define KERNEL __attribute__((always_inline)) inline
#define DEVICE inline
#define TABLE constexpr
#define LOCAL(name, ...) auto& name = *sycl::ext::oneapi::group_local_memory_for_overwrite<__VA_ARGS__>(item.inner.get_group())

// Which of a plain `range` and an `nd_range` is faster depends on the kernel, so both are exported.
#define PEER_RANGE_KERNEL(name)                                                \
    static void run_##name(Shape, const size_t*, void* const*);                \
    PEER_KERNEL(name) { run_##name(Shape::Plain, dims, arrays); }              \
    PEER_KERNEL(name##_nd_range) { run_##name(Shape::NdRange, dims, arrays); } \
    static void run_##name(Shape shape, const size_t* dims, void* const* arrays)
#define LAUNCH_IN(kernel, ...) launch<kernel>(kernel, shape, __VA_ARGS__)

namespace peer {

// With ids cut to `int`, DPC++ no longer sees that neighbours load neighbours, and is up to four times slower.
using Index = ptrdiff_t;

using sycl::abs, sycl::popcount;
using sycl::cos, sycl::erf, sycl::exp, sycl::log, sycl::pow, sycl::sin, sycl::tanh;
using sycl::ceil, sycl::fabs, sycl::floor, sycl::fmax, sycl::fmin, sycl::rint, sycl::rsqrt, sycl::sqrt;
using Plus = sycl::plus<>;
using Maximum = sycl::maximum<>;

enum class Shape { Plain, NdRange };

template <int D> struct GroupItem {
    sycl::nd_item<D> inner;

    Index local(int d = 0) const { return inner.get_local_id(d); }
    Index group(int d = 0) const { return inner.get_group(d); }
    Index groups(int d = 0) const { return inner.get_group_range(d); }
    Index id(int d = 0) const { return inner.get_global_id(d); }
    void barrier() const { sycl::group_barrier(inner.get_group()); }
    template <int SIZE, class T, class Op> T reduce(T value, Op op) const { return sycl::reduce_over_group(inner.get_group(), value, op); }
};

template <int D> struct Item {
    sycl::id<D> ids;
    Range<D> whole;
    bool is_rounded_up;

    Index id(int d = 0) const { return ids[d]; }
    Index range(int d = 0) const { return whole.extents[d]; }
    Index index() const {
        if constexpr (D == 1) return id(0);
        else if constexpr (D == 2) return id(0) * range(1) + id(1);
        else return (id(0) * range(1) + id(1)) * range(2) + id(2);
    }
    bool is_outside() const {
        return is_rounded_up && (id(0) >= range(0) || id(D / 2) >= range(D / 2) || id(D - 1) >= range(D - 1));
    }
};

template <class T>
using GlobalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device, sycl::access::address_space::global_space>;
template <class T>
using LocalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::work_group, sycl::access::address_space::local_space>;

template <class T> T atomic_add(T* at, T value) { return GlobalAtomic<T>(*at).fetch_add(value); }
template <class T> T atomic_min(T* at, T value) { return GlobalAtomic<T>(*at).fetch_min(value); }
template <class T> T local_atomic_add(T* at, T value) { return LocalAtomic<T>(*at).fetch_add(value); }
template <class A, class B, class T = std::common_type_t<A, B>> T min(A a, B b) { return sycl::min(T(a), T(b)); }
template <class A, class B, class T = std::common_type_t<A, B>> T max(A a, B b) { return sycl::max(T(a), T(b)); }
template <class T, class Low, class High> T clamp(T x, Low low, High high) { return sycl::clamp(x, T(low), T(high)); }
inline uint32_t rotate_left(uint32_t x, uint32_t bits) { return x << bits | x >> (32 - bits); }

template <int D> sycl::range<D> to_sycl(Range<D> from) {
    sycl::range<D> to;
    for (int d = 0; d < D; d++) to[d] = from.extents[d];
    return to;
}

template <int D> sycl::nd_range<D> covering(Range<D> whole, Range<D> group) {
    for (int d = 0; d < D; d++) whole.extents[d] = div_ceil(whole.extents[d], group.extents[d]) * group.extents[d];
    return {to_sycl(whole), to_sycl(group)};
}

template <auto kernel, int D, class... Parameters> void submit(Shape shape, Range<D> whole, Range<D> group, Parameters... arguments) {
    sycl::nd_range<D> groups = covering(whole, group);
    if (shape == Shape::Plain) {
        cpu().parallel_for(to_sycl(whole), [=](sycl::id<D> ids) { kernel({ids, whole, false}, arguments...); });
    } else {
        cpu().parallel_for(groups, [=](sycl::nd_item<D> item) { kernel({item.get_global_id(), whole, true}, arguments...); });
    }
}

template <auto kernel, int D, class... Parameters, class... Arguments>
void launch(void (*)(Item<D>, Parameters...), Shape shape, Range<D> whole, Range<D> group, Arguments... arguments) {
    submit<kernel>(shape, whole, group, (Parameters)arguments...);
}

template <auto kernel, int... GROUP> struct Groups {
    static constexpr int D = sizeof...(GROUP), EXTENTS[] = {GROUP...};

    template <class... Parameters> static void submit(Range<D> whole, Parameters... arguments) {
        sycl::nd_range<D> groups = covering(whole, range(GROUP...));
        if constexpr (D == 1) {
            cpu().parallel_for(groups, [=](sycl::nd_item<D> item) [[sycl::reqd_work_group_size(EXTENTS[0])]] { kernel({item}, arguments...); });
        } else {
            cpu().parallel_for(groups, [=](sycl::nd_item<D> item) [[sycl::reqd_work_group_size(EXTENTS[0], EXTENTS[1])]] { kernel({item}, arguments...); });
        }
    }

    template <class... Parameters, class... Arguments>
    static void launch(void (*)(GroupItem<D>, Parameters...), Range<D> whole, Arguments... arguments) {
        submit(whole, (Parameters)arguments...);
    }
};

template <auto kernel, int... GROUP, int D, class... Arguments> void launch_groups(Range<D> whole, Arguments... arguments) {
    Groups<kernel, GROUP...>::launch(kernel, whole, arguments...);
}

}
