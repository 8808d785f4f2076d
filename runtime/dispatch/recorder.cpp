#include "runtime/dispatch/recorder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <mutex>

#include "runtime/call/outline.hpp"
#include "runtime/tables/nearest.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"
#include "support/file.hpp"

namespace accy {
namespace {

// Where locks do not work, appending still keeps lines whole, and at worst one is repeated.
class LockedFile : public Descriptor {
 public:
  explicit LockedFile(const std::filesystem::path& path)
      : Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (!*this) fail_on_file("write", path, errno);
    TEMP_FAILURE_RETRY(::flock(get(), LOCK_EX));
  }
  ~LockedFile() { ::flock(get(), LOCK_UN); }  // a child forked meanwhile would keep it
};

// What two calls must share, beside a tuning, for one line to stand for both.
std::string kind_of(const PlannedCall& call) {
  Fingerprint kernels;
  for (const Source* source : sources_of(call)) kernels.add(source->text);
  return formatted("{} {} {} {} {} {}", Outline(*call.signature).text(), call.device.is_cuda(),
                   call.signature->exact_sizes, call.policy.deterministic,
                   call.pin ? call.pin->kernel : "", kernels.value());
}

}  // namespace

Recorder::Recorder(Context& context) : context_(context), seen_(std::make_unique<Seen>()) {
  const std::filesystem::path path = file();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail_on_file("write", path, EISDIR);
  const bool exists = std::filesystem::exists(path, ignored);
  if (::access((exists ? path : path.parent_path() / ".").c_str(), W_OK) != 0) {
    fail_on_file("write", path, errno);
  }
}

std::filesystem::path Recorder::file() const {
  return replaced(context_.settings.record->native(), "%p", std::to_string(getpid()));
}

bool Recorder::has_line_for(const PlannedCall& call) const {
  const auto found = seen_->keys.find(kind_of(call));
  if (found == seen_->keys.end()) return false;
  if (!call.analysis) return true;
  bool is_near = false;
  for_each_near(found->second, call.analysis->key(), call.analysis->problem_key().weights,
                [&](const auto& /*entry*/, double /*distance*/) { is_near = true; });
  return is_near;
}

void Recorder::note(const PlannedCall& call) {
  auto& keys = seen_->keys[kind_of(call)];
  if (call.analysis) keys.try_emplace(call.analysis->key());
}

void Recorder::plan_others_lines(const DeviceInfo& device) {
  std::erase_if(seen_->unplanned, [&](const std::string& line) {
    try {
      const std::vector<std::string> words = split_words(line);
      if (words.empty()) return true;
      const CallArguments call = parse_call(words);
      if (!call.device || call.device->kind() != device.kind) return !call.device;
      note(plan_call(context_, signature_of(call, device), device,
                     {.pinned = call.kernel, .deterministic = call.deterministic}));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a grid or a slip stands for no call
    }
    return true;
  });
}

void Recorder::append(const std::filesystem::path& path, const PlannedCall& call) {
  const LockedFile locked(path);
  const off_t size = std::max<off_t>(::lseek(locked.get(), 0, SEEK_END), 0);  // a pipe has none
  if (size > static_cast<off_t>(kMaxWorkloadBytes)) {
    refuse("{} is past a workload's limit of {} bytes", in_quotes(path.native()),
           kMaxWorkloadBytes);
  }
  if (size < seen_->bytes) *seen_ = {};
  std::string unread(size - seen_->bytes, '\0');
  unread.resize(
      std::max<ssize_t>(::pread(locked.get(), unread.data(), unread.size(), seen_->bytes), 0));
  for (const std::string_view old : workload_lines(unread)) {
    if (seen_->lines.emplace(trimmed(old)).second) seen_->unplanned.emplace_back(old);
  }
  if (!unread.empty()) seen_->ends_mid_line = !unread.ends_with('\n');
  seen_->bytes += std::ssize(unread);
  plan_others_lines(call.device);
  if (has_line_for(call)) return;

  // After a tuning, a line that is there may have other kernels than it had.
  const std::string line = workload_line(call);
  if (seen_->lines.contains(line)) return note(call);
  const std::string text = formatted("{}{}\n", seen_->ends_mid_line ? "\n" : "", line);
  if (const int error = locked.write(text)) fail_on_file("write", path, error);
  seen_->lines.insert(line);
  note(call);
}

void Recorder::add(const PlannedCall& call) {
  std::unique_lock lock(mutex_);
  if (seen_->process != getpid()) {
    // A thread of the parent may have been changing it, so it cannot even be destroyed.
    [[maybe_unused]] const Seen* abandoned =
        std::exchange(seen_, std::make_unique<Seen>()).release();
  }
  if (has_line_for(call)) return;
  try {
    append(file(), call);
  } catch (const Error& error) {
    if (std::exchange(warned_, true)) return;
    lock.unlock();
    context_.settings.log.warn("the recorded workload is incomplete: {}", error.what());
  }
}

}  // namespace accy
