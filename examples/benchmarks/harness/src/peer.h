// What a peer's shared library exports. A failure prints its cause and ends the process.
#include <cstddef>
#include <cstdint>

extern "C" {
void* peer_allocate(size_t bytes);
void peer_free(void* memory);
// These two return once the host memory is free for reuse, or filled.
void peer_upload(void* to, const void* from, size_t bytes);
void peer_download(void* to, const void* from, size_t bytes);
void peer_wait();
}

// Starts the definition of a function that enqueues a kernel.
#define PEER_KERNEL(name) extern "C" void peer_run_##name(const size_t* dims, void* const* arrays)
