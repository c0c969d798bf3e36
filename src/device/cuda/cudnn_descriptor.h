#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "core/errors.h"
#include "device/cuda/cudnn_api.h"

namespace stridon::cudnn {

inline void check(const Api& api, Status status, std::string_view action) {
  if (status != 0) fail<Error>("cuDNN could not {}: {}", action, api.error_text(status));
}

/// Shares one of cuDNN's descriptors, and keeps alive those that it refers to.
class Descriptor {
 public:
  Descriptor(const Api& api, Kind kind) : api_(&api) {
    Handle handle = nullptr;
    check(api, api.create(kind, &handle), "make a descriptor");
    handle_ = {handle, api.destroy};
  }

  Handle handle() const { return handle_.get(); }

  template <class Value>
  Descriptor& set(Attribute name, Type type, const Value* values, std::int64_t count) {
    check(*api_, api_->set(handle(), name, type, count, static_cast<const void*>(values)),
          "take an argument");
    return *this;
  }
  template <class Value>
  Descriptor& set(Attribute name, Type type, const Value& value) {
    return set(name, type, &value, 1);
  }
  Descriptor& set(Attribute name, std::int64_t value) { return set(name, Type::int64, value); }
  Descriptor& set(Attribute name, const Dims& dims) {
    return set(name, Type::int64, dims.begin(), dims.size());
  }
  Descriptor& set(Attribute name, const Descriptor& other) {
    keep(other);
    return set(name, Type::backend_descriptor, other.handle());
  }

  /// Returns whether cuDNN supports what is described.
  bool try_to_finalize() { return api_->finalize(handle()) == 0; }
  Descriptor& finalize() {
    check(*api_, api_->finalize(handle()), "take the problem");
    return *this;
  }

  /// All that `values` has room for, or fewer.
  template <class Value>
  std::vector<Value> get(Attribute name, Type type, std::vector<Value> values) const {
    std::int64_t count = 0;
    check(*api_,
          api_->get(handle(), name, type, std::ssize(values), &count,
                    static_cast<void*>(values.data())),
          "answer a query");
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }
  std::int64_t get(Attribute name) const {
    return get(name, Type::int64, std::vector<std::int64_t>(1)).at(0);
  }
  std::vector<Descriptor> get(Attribute name, Kind kind, int most) const {
    std::vector<Descriptor> found;
    std::vector<Handle> handles;
    handles.reserve(most);
    for (int i = 0; i < most; ++i) handles.push_back(found.emplace_back(*api_, kind).handle());
    found.erase(found.begin() + std::ssize(get(name, Type::backend_descriptor, handles)),
                found.end());
    for (Descriptor& each : found) each.keep(*this);
    return found;
  }

 private:
  void keep(const Descriptor& other) {
    kept_.insert(kept_.end(), other.kept_.begin(), other.kept_.end());
    kept_.push_back(other.handle_);
  }

  const Api* api_;
  std::vector<std::shared_ptr<void>> kept_;
  std::shared_ptr<void> handle_;
};

}  // namespace stridon::cudnn
