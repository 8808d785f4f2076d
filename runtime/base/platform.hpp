// The families, devices and compilers that a runtime uses, and where one call's work is done.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "jit/backend.hpp"
#include "jit/installation.hpp"
#include "runtime/base/background.hpp"
#include "runtime/family.hpp"

namespace accy {

// A runtime's dependencies, which tests replace with fakes.
struct Platform {
  std::span<const Family* const> families = builtin_families();
  std::function<std::shared_ptr<Backend>(Device, int threads, bool vendor)> open = open_backend;
  std::function<Compiler&(Device::Kind)> compiler = compiler_for;
  std::vector<std::filesystem::path> shipped_tables = installed_places("accy-tables");  // folders
};

// What a call is planned for: an open device, or without a back end only the description of one.
struct Target {
  Target(std::shared_ptr<Backend> device, void* queue = nullptr)
      : info(device->info()), backend(std::move(device)), stream(queue) {}
  explicit Target(const DeviceInfo& description) : info(description) {}

  DeviceInfo info;
  std::shared_ptr<Backend> backend;
  void* stream = nullptr;
  background::Job* job = nullptr;  // set if the work must give way to the application
  bool may_compile = true;         // if not, a kernel that is not at hand is missing
};

}  // namespace accy
