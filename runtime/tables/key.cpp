#include "runtime/tables/key.hpp"

#include <algorithm>

namespace accy {

Fingerprint& Fingerprint::add(std::uint64_t integer) {
  for (int shift = 0; shift < 64; shift += 8) add_byte(integer >> shift & 0xff);
  return *this;
}

Fingerprint& Fingerprint::add(std::string_view text) {
  add(text.size());
  for (const char c : text) add_byte(static_cast<std::uint8_t>(c));
  return *this;
}

std::uint64_t device_fingerprint(const DeviceInfo& device) {
  constexpr std::uint64_t kCudaCode = 0;
  constexpr std::uint64_t kCpuCode = 5;
  return Fingerprint()
      .add(kTuningProduct)
      .add(device.is_cuda() ? kCudaCode : kCpuCode)
      .add(device.family)
      .add(device.vendor_id.value_or(0))
      .add(device.vendor_id.has_value())
      .add(device.device_id.value_or(0))
      .add(device.device_id.has_value())
      .add(device.name)
      .value();
}

std::uint64_t catalog_fingerprint(const std::vector<Candidate>& candidates) {
  std::vector<std::string_view> names;
  names.reserve(candidates.size());
  for (const Candidate& candidate : candidates) names.emplace_back(candidate.name);
  std::ranges::sort(names);
  Fingerprint fingerprint;
  for (const std::string_view name : names) fingerprint.add(name);
  return fingerprint.value();
}

TuningKey TuningKey::of(const DeviceInfo& device, const Family::Info& family,
                        const ProblemKey& key) {
  return {.device = device_fingerprint(device),
          .family = text_fingerprint(family.name),
          .operation = text_fingerprint(key.operation),
          .dtype = key.dtype,
          .family_version = family.version,
          .extents = {key.extents.begin(), key.extents.end()}};
}

std::uint64_t TuningKey::fingerprint() const {
  Fingerprint fingerprint;
  fingerprint.add(device).add(family).add(operation);
  fingerprint.add(static_cast<std::uint64_t>(dtype)).add(family_version).add(extents.size());
  for (const std::uint64_t extent : extents) fingerprint.add(extent);
  return fingerprint.value();
}

}  // namespace accy
