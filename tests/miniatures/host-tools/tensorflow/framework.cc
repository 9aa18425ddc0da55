#include <condition_variable>
#include <sstream>
#include <thread>

// The major version of the compiler, by a way that needs threads, exceptions and streams of the C++ library.
extern "C" int framework_compiler() {
  std::mutex mutex;
  std::condition_variable written;
  std::ostringstream text;
  std::unique_lock<std::mutex> lock(mutex);
  std::thread writer([&] {
    std::lock_guard<std::mutex> guard(mutex);
    try {
      throw __GNUC__;
    } catch (int major) {
      text << major;
    }
    written.notify_one();
  });
  while (text.str().empty()) written.wait(lock);
  writer.join();
  return std::stoi(text.str());
}
