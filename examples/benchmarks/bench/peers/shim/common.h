// The peers' kernels are written once, for both nvcc and DPC++. The source that a compiler gets is
// this file, then `cuda.h` or `sycl.h`, then the header of one batch. Those two files define:
//
//   KERNEL, DEVICE, TABLE     what goes before a kernel, a helper and a constant array
//   Index                     the type of ids, and of what is computed from them
//   Item<D>                   a work-item that does not use its group: id, range, index, is_outside
//   GroupItem<D>              one that does: id, local, group, groups, barrier, reduce
//   LOCAL(name, type)         a variable in local memory, with no defined contents
//   atomic_add, atomic_min    relaxed atomics on global memory; local_atomic_add on local memory
//   PEER_RANGE_KERNEL(name)   PEER_KERNEL for a workload that launches with LAUNCH
//   LAUNCH(kernel, range, arguments...)
//   LAUNCH_IN(kernel, range, extents of a group, arguments...)
//   launch_groups<kernel, extents of a group...>(range, arguments...)
//
// Dimensions are in row-major order, as in aptus. A launch rounds its range up to whole groups, and
// casts each argument to the type of its parameter.
#include "peer.h"
#include <cfloat>
#include <climits>

#define LAUNCH(kernel, whole, ...) LAUNCH_IN(kernel, whole, usual_group(whole), __VA_ARGS__)

namespace peer {

template <int D> struct Range {
    int extents[D];
};

template <class... Extents> Range<sizeof...(Extents)> range(Extents... extents) { return {{int(extents)...}}; }

// The group that most programmers would choose for a kernel that does not depend on it.
template <int D> Range<D> usual_group(Range<D>) {
    if constexpr (D == 1) return {{256}};
    else if constexpr (D == 2) return {{8, 32}};
    else return {{1, 8, 32}};
}

inline size_t div_ceil(size_t items, size_t size) { return (items + size - 1) / size; }

}
