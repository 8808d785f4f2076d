// The accy command.
#include <csignal>
#include <cstdio>
#include <new>

#include "support/stack.hpp"
#include "tools/cli/arguments.hpp"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

int complain(const accy::cli::Arguments& arguments, std::string_view cause, int status) {
  // The command makes the views, so it is the op whose result is too large.
  constexpr std::string_view kView = "accy view: ";
  if (cause.starts_with(kView)) cause.remove_prefix(kView.size());
  std::string speaker;
  if (!cause.starts_with("accy ") && !cause.starts_with("accy:")) {
    speaker = arguments.family != nullptr
                  ? accy::formatted("accy {}: ", arguments.family->info().name)
                  : "accy: ";
  }
  std::fputs(accy::formatted("{}{}\n", speaker, cause).c_str(), stderr);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  // These would end the process with its temporary files in place. Ignored, they fail the write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  accy::cli::Arguments arguments;
  try {
    accy::with_stack_room(accy::kCallStackBytes, [&] {
      arguments = accy::cli::parse_arguments(argc, argv);
      if (arguments.command != nullptr) arguments.command(arguments);
    });
    return 0;
  } catch (const accy::Error& error) {
    const bool wrong = error.code() == accy::ErrorCode::invalid_argument;
    return complain(arguments, error.what(), wrong ? kWrongCall : kFailure);
  } catch (const std::bad_alloc&) {
    return complain(arguments, "the host is out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(arguments, error.what(), kFailure);
  }
}
