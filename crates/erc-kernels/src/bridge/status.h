// No exception may unwind into Rust, so every function of the bridge returns a status.
#pragma once

#include <c10/util/Exception.h>

// Returns null, or the message of the exception, which lasts until this thread's next failure.
template <typename Body>
const char* catch_exception(Body body) noexcept {
  thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "an unknown C++ exception";
  }
  return message.c_str();
}
