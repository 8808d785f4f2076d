#include "support/loader.hpp"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <new>
#include <span>

#include "support/process.hpp"

namespace accy {

std::vector<LoadedObject> loaded_objects() {
  const auto add = [](dl_phdr_info* info, std::size_t /*size*/, void* list) noexcept {
    std::uintptr_t bytes = 0;
    for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD) bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
    }
    try {
      static_cast<std::vector<LoadedObject>*>(list)->push_back(
          {info->dlpi_name, info->dlpi_addr, info->dlpi_addr + bytes});
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  std::vector<LoadedObject> objects;
  const ForkDelay delay;  // a child would inherit the list's own lock
  if (dl_iterate_phdr(add, &objects) != 0) throw std::bad_alloc();
  return objects;
}

bool is_inside_loader() {
  const std::vector<LoadedObject> objects = loaded_objects();
  const auto loader = std::ranges::find(objects, _r_debug.r_ldbase, &LoadedObject::base);
  if (loader == objects.end()) return false;
  struct Search {
    const LoadedObject& loader;
    bool found = false;
  } search{*loader};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* context) {
        auto& [object, found] = *static_cast<Search*>(context);
        const std::uintptr_t address = _Unwind_GetIP(frame);
        found = object.base <= address && address < object.end;
        return found ? _URC_NORMAL_STOP : _URC_NO_REASON;
      },
      &search);
  return search.found;
}

}  // namespace accy
