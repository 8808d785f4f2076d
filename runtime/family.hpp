// All that a family knows of the runtime, and the runtime of a family.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/family/host.hpp"
#include "runtime/family/layout.hpp"
#include "runtime/family/op.hpp"
#include "runtime/family/problem.hpp"
#include "runtime/family/program.hpp"

namespace accy {

// A valid call without its data.
struct Sample {
  OwnedOp op;
  std::vector<Layout> layouts;
};

// For Family::labels: an axis whose extent is always 1.
inline constexpr Index kUnitLabel = std::numeric_limits<Index>::min();

// One op and its kernels. A family has no state, and touches no device. Its refusals name the
// tensors and values at fault; the runtime puts the op's name in front.
class Family {
 public:
  struct Info {
    std::string_view name;     // the op's
    std::string_view summary;  // one line for --help, naming the inputs
    std::vector<FieldInfo> fields;
    // Part of the tuning key. Raise it when a candidate's name or the key changes its meaning.
    std::uint32_t version = 1;
    // The output whose initial value the op can read, if any. The command line makes it a flag.
    std::string_view updated_output = "";
    // What `accy tune` sweeps when it is given no tensors: its inputs and flags, with a letter for
    // each size that varies, as in "f32:MxK f32:KxN --grid M=1..1024,N=16..1024,K=16..1024".
    std::string_view grid = "";
    // The kinds of type that it takes. The runtime refuses any other by name, so the functions
    // below never see one. `check` can narrow them for one tensor, with expect_kinds.
    Kinds kinds = kRealKinds;
    // The integer field that is a size, as top-k's k is, if any. A bundle serves all its values.
    std::string_view size_field = "";
  };

  virtual ~Family() = default;
  virtual const Info& info() const = 0;

  // Planning, in this order.

  // One role for each of that many tensors. Refuses a count that the op does not take.
  virtual std::vector<Role> roles(OpView op, std::size_t tensors) const = 0;
  // Refuses bad fields, shapes and types.
  virtual void check(OpView op, std::span<const Layout> tensors) const = 0;
  // Asked only of a checked request with something to write.
  virtual Problem analyze(Request& request) const = 0;

  // Row-major outputs for these inputs, of NumPy's type unless one is given.
  virtual std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                                      std::optional<DType> dtype) const = 0;

  // Which extents go together, so that the runtime can make the same call at other sizes. Each axis
  // of each input gets a number as its label, as in einsum: axes with one label have one extent, or
  // broadcast. Outputs are left out if `outputs` gives their shapes. `check` has passed the
  // tensors.
  virtual std::vector<Dims> labels(OpView op, std::span<const Layout> tensors) const = 0;

  // Refuses, with refuse_data, what the kernels would in a constrained input. It is asked of values
  // that are about to go to a GPU, whose report would come late. `check` has passed the tensors.
  virtual void check_data(OpView /*op*/, std::span<const Layout> /*tensors*/, std::size_t /*input*/,
                          const Tensor& /*values*/) const {}

  // For the tuner and selftest, on host tensors.

  // A random call of modest size. Over many draws, each of the device's candidates fits some.
  virtual Sample sample(const DeviceInfo& device, Random& random) const = 0;
  // Writes valid data to the tensors that the op reads. It is fit for timing, yet such that every
  // right kernel gives the same values, whatever order it adds in.
  virtual void fill(OpView op, std::span<const Tensor> tensors, Random& random) const = 0;
  // How far right results on such data may still differ. It is 0 unless an expression rounds.
  // For a float it is relative to the value's size, or if that is more, to the size of the output's
  // largest value, up to 1. For an integer, any but 0 allows for the rounding of a cast.
  virtual double tolerance(OpView /*op*/, std::span<const Layout> /*tensors*/) const { return 0; }
  // A plain loop that shares no code with the kernels. The tensors do not overlap.
  virtual void reference(OpView op, std::span<const Tensor> tensors) const = 0;
};

template <Operation Op>
Family::Info describe_family(std::string_view summary, std::uint32_t version = 1) {
  return {detail::OpTraits<Op>::name, summary, describe_fields<Op>(), version};
}

// Defined by the registry, above the runtime. Families are never destroyed.
std::span<const Family* const> builtin_families();

}  // namespace accy
