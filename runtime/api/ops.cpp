#include "runtime/api/ops.hpp"

namespace accy {

std::vector<const Family::Info*> detail::describe_ops() {
  std::vector<const Family::Info*> ops;
  for (const Family* family : builtin_families()) ops.push_back(&family->info());
  return ops;
}

}  // namespace accy
