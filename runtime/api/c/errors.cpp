#include "runtime/api/c/errors.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

namespace accy::c {
namespace {

// Unlike a thread_local string, a key's value may still be set from a thread's last destructors.
pthread_key_t message_key;
const bool has_message_key = pthread_key_create(&message_key, std::free) == 0;

char* last_message() {
  return has_message_key ? static_cast<char*>(pthread_getspecific(message_key)) : nullptr;
}

// It throws nothing: without the memory for it, the message is empty.
void keep_message(const char* function, const char* text) {
  char* message = nullptr;
  const bool named = std::string_view(text).starts_with("accy");
  if (asprintf(&message, "%s%s%s", named ? "" : function, named ? "" : ": ", text) < 0) {
    message = nullptr;
  }
  char* const previous = last_message();
  const bool kept = has_message_key && pthread_setspecific(message_key, message) == 0;
  std::free(kept ? previous : message);
}

accy_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return ACCY_INVALID_ARGUMENT;
    case ErrorCode::unsupported: return ACCY_UNSUPPORTED;
    case ErrorCode::out_of_memory: return ACCY_OUT_OF_MEMORY;
    case ErrorCode::missing_kernel: return ACCY_MISSING_KERNEL;
    case ErrorCode::compile_failed: return ACCY_COMPILE_FAILED;
    case ErrorCode::unavailable: return ACCY_UNAVAILABLE;
    case ErrorCode::io: return ACCY_IO;
    case ErrorCode::device_lost: return ACCY_DEVICE_LOST;
  }
  return ACCY_INTERNAL;
}

}  // namespace

accy_status report_exception(const char* function) {
  try {
    throw;
  } catch (const Error& error) {
    keep_message(function, error.what());
    return status_of(error.code());
  } catch (const std::bad_alloc&) {
    keep_message(function, "the host is out of memory");
    return ACCY_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    keep_message(function, error.what());
  } catch (...) {
    keep_message(function, "an unknown exception");
  }
  return ACCY_INTERNAL;
}

}  // namespace accy::c

const char* accy_error_message(void) {
  const char* message = accy::c::last_message();
  return message != nullptr ? message : "";
}
