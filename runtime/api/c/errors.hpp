// Where exceptions stop, and become a status and a message.
#pragma once

#include <cxxabi.h>

#include <string_view>

#include "accy/accy.h"
#include "support/text.hpp"

namespace accy::c {

// Keeps the message of the exception being handled, and gives its status. One that does not yet
// say where it came from gets the function's name.
accy_status report_exception(const char* function);

// Runs the body of a C function.
template <class Body>
accy_status guarded(const char* function, Body body) {
  try {
    body();
    return ACCY_OK;
  } catch (const abi::__forced_unwind&) {
    throw;  // pthread_cancel, which C code expects to pass through
  } catch (...) {
    return report_exception(function);
  }
}

// Refuses a null pointer by its name.
template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("{} is null", name);
  return pointer;
}

// The body of a function that makes an object. A failure leaves its handle null.
template <class T, class Make>
void create(T** handle, std::string_view name, Make make) {
  *required(handle, name) = nullptr;
  *handle = new T(make());
}

}  // namespace accy::c
