// The few OpenMP calls that the package makes, for every compiler and for a build without it.
#pragma once

#ifdef _OPENMP
#include <omp.h>
enum { HAS_OPENMP = 1 };
static inline int max_threads(void) { return omp_get_max_threads(); }
static inline double seconds(void) { return omp_get_wtime(); }
#else
enum { HAS_OPENMP = 0 };
static inline int max_threads(void) { return 1; }
static inline double seconds(void) { return 0; }
#endif

// libgomp's threads do not survive a fork, and the child would wait for them for ever.
// LLVM's runtime looks after itself, and Windows does not fork.
static inline void release_threads(void) {
#if defined(_OPENMP) && defined(_LIBGOMP_OMP_LOCK_DEFINED) && !defined(_WIN32)
    omp_pause_resource_all(omp_pause_soft);
#endif
}
