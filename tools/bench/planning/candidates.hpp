// A contest between one call's own candidates: the one that accy chooses, beside all that fit.
#pragma once

#include <list>
#include <string>

#include "runtime/context.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/executable.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// A call's data on the device, which the closures own.
struct Subject {
  // Runs a candidate, and returns how its result differs from the first one's.
  std::function<std::string(const Executable&)> verify;
  // The device's nanoseconds for one of that many runs.
  std::function<double(const Executable&, int runs)> time;
};

// The family's own data, which the host makes.
Subject seeded_subject(const Signature& call, const Target& target);

class CandidateContest : public Contest {
 public:
  // Each candidate's result must agree with that of `chosen`, which is among the peers too.
  CandidateContest(Context& context, Signature call, const Target& target,
                   const std::string& chosen, Subject subject);

 protected:
  const Signature call_;
  const Analysis analysis_;
  // Whether results differ, in which case the chosen kernel's may be the wrong one.
  bool disputed_ = false;

 private:
  Subject subject_;
  std::list<Executable> executables_;
};

// Fills the cache for the call's default candidate, or for all that such a contest would take.
// Kernels that another thread has begun are left to it.
enum class Candidates { chosen, all };
void compile_ahead(Context& context, const Signature& call, const DeviceInfo& device,
                   Candidates which);

}  // namespace accy::bench
