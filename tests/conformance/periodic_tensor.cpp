#include "conformance/periodic_tensor.h"

#include <algorithm>

namespace stridon::test {

PeriodicTensor::PeriodicTensor(Backend& backend, const Layout& layout, Values pattern)
    : backend_(&backend), layout_(layout), pattern_(std::move(pattern)) {
  if (!layout.present()) return;
  const std::int64_t total = layout.elements() + 2 * guard;
  const int width = pattern_.width();
  memory_ = backend.allocate(total * width, {});
  std::int64_t filled = std::min(pattern_.size(), total);
  backend.copy(memory_.get(), pattern_.at(0), filled * width, {});
  for (; filled < total; filled *= 2) {
    backend.copy(address(filled - guard), memory_.get(), std::min(filled, total - filled) * width,
                 {});
  }
}

void* PeriodicTensor::address(std::int64_t offset) const {
  return static_cast<std::byte*>(memory_.get()) + (guard + offset) * pattern_.width();
}

double PeriodicTensor::operator[](const Dims& position) const {
  std::int64_t offset = guard;
  for (int axis = 0; axis < layout_.rank(); ++axis)
    offset += position[axis] * layout_.strides[axis];
  return pattern_.number(offset % pattern_.size());
}

Dims PeriodicTensor::position_of(std::int64_t offset) const {
  Dims position;
  for (int axis = 0; axis < layout_.rank(); ++axis) {
    position.push_back(offset / layout_.strides[axis] % layout_.shape[axis]);
  }
  return position;
}

Values PeriodicTensor::read(std::int64_t offset, std::int64_t count) const {
  Values values(layout_.dtype, {count});
  backend_->copy(values.at(0), address(offset), count * values.width(), {});
  return values;
}

void PeriodicTensor::write(std::int64_t offset, double number) const {
  const Values value(layout_.dtype, {}, {number});
  backend_->copy(address(offset), value.at(0), value.width(), {});
}

bool PeriodicTensor::has_intact_guards() const {
  if (!layout_.present()) return true;
  for (const std::int64_t first : {-guard, layout_.elements()}) {
    const Values found = read(first, guard);
    for (std::int64_t i = 0; i < guard; ++i) {
      if (found.bits(i) != pattern_.bits((guard + first + i) % pattern_.size())) return false;
    }
  }
  return true;
}

}  // namespace stridon::test
