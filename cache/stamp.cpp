#include "cache/stamp.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "support/text.hpp"

namespace accy {

Stamp Stamp::of(std::string_view name, std::span<const std::string_view> inputs) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  const auto add = [&state](std::string_view bytes) {
    XXH64_canonical_t length;
    XXH64_canonicalFromHash(&length, bytes.size());
    XXH3_128bits_update(&state, &length, sizeof length);
    if (!bytes.empty()) XXH3_128bits_update(&state, bytes.data(), bytes.size());
  };
  add(name);
  for (const std::string_view input : inputs) add(input);
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {std::string(name), hash.high64, hash.low64};
}

Stamp Stamp::with(std::string_view input) const {
  return of(name, std::array<std::string_view, 2>{text(), input});
}

std::string Stamp::text() const { return formatted("{}-{:016x}{:016x}", name, high, low); }

}  // namespace accy
