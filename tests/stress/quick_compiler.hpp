#pragma once

#include <map>

#include "jit/backend.hpp"
#include "support/text.hpp"

namespace accy::test {

// The real compiler with a memory, so that a stress run's time goes to what is around it.
class QuickCompiler final : public Compiler {
 public:
  explicit QuickCompiler(Device device) : real_(compiler_for(device.kind())) {}

  std::string identity() override { return real_.identity(); }
  std::vector<std::string> options(std::string_view /*target*/) const override { return {mark()}; }
  // For one thread at a time. Loaders pass over the mark at a product's end.
  std::string compile(const Source& source, std::string_view target) override {
    std::string& product =
        products_[replaced(source.full_text(), formatted("{:#x}", rare_number()), "")];
    if (product.empty()) product = real_.compile(source, target);
    return product + mark();
  }
  std::string extract(std::string_view product, std::string_view form) const override {
    return real_.extract(product, form);
  }

  // Another edition gives every kernel that is not in memory a new stamp and a new product.
  Index edition = 0;
  // For an expression that is new in each edition, yet compiled only once. So it must not matter.
  Index rare_number() const { return 0x7ed00000 + edition; }

 private:
  std::string mark() const { return formatted("edition {:08}", edition); }

  Compiler& real_;
  std::map<std::string, std::string> products_;
};

}  // namespace accy::test
