#pragma once

#include <string>
#include <vector>

namespace stridon {

/// A library loaded at run time. It is never unloaded.
class SharedLibrary {
 public:
  /// Loads the first of `names` that can be. Else throws an Error: `missing`, then the causes.
  SharedLibrary(const std::vector<std::string>& names, const std::string& missing);

  /// Converts to any function pointer.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };

  /// Throws if the library lacks it.
  Symbol operator[](const char* symbol) const;

  const std::string& name() const { return name_; }

 private:
  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace stridon
