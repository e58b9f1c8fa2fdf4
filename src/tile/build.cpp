// One build of the tile arithmetic: compiled once per instruction set.
#include "layout.hpp"
#include "packing.hpp"
#include "scores.hpp"

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)
#define JOIN(a, b) a##b
#define SYMBOL_OF(name) JOIN(tile_build_, name)

namespace {
template <class T>
constexpr TileOps OPS = {sizeof(T),  load<T>,  store<T>,    select_samples<T>, repeats<T>,
                         project<T>, score<T>, squares<T>,  histograms<T>,     products<T>,
                         norms<T>};
}

extern "C" const TileBuild SYMBOL_OF(TILE_NAME) = {
    NAME_OF(TILE_NAME), OPS<float>, OPS<double>, {QUICK_ROWS, project_packed, pack, products_packed}};
