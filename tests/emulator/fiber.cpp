#include "emulator/fiber.h"

#include <sys/mman.h>

#include "core/errors.h"
#include "emulator/sanitizer.h"

namespace stridon::test {
namespace {

// Room for an unoptimised kernel and for a sanitizer's report. Only touched pages cost memory.
constexpr std::size_t mapping_bytes = 512 << 10;
constexpr std::size_t guard_bytes = 64 << 10;

/// Stacks that all began on a page boundary would compete for the same few cache sets.
std::size_t next_stagger() {
  static std::size_t count = 0;
  return count++ * 576 % (32 << 10);
}

}  // namespace

Fiber::Fiber(void (*body)())
    : body_(body),
      mapping_(mmap(nullptr, mapping_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  require<Error>(mapping_ != MAP_FAILED && mprotect(mapping_, guard_bytes, PROT_NONE) == 0,
                 "no room for a fiber's stack");
  std::byte* const bottom = static_cast<std::byte*>(mapping_) + guard_bytes;
  stack_ = {bottom, mapping_bytes - guard_bytes};
  const std::size_t used = stack_.bytes - next_stagger();
  context_ = boost::context::detail::make_fcontext(bottom + used, used, start);
}

Fiber::~Fiber() {
  allow_access(stack_.bottom, stack_.bytes);  // Its frames never returned to clear their red zones.
  munmap(mapping_, mapping_bytes);
}

void Fiber::resume() {
  void* saved = nullptr;
  leave_for(stack_, &saved);
  context_ = boost::context::detail::jump_fcontext(context_, this).fctx;
  arrive(saved, stack_);
}

void Fiber::suspend() {
  void* saved = nullptr;
  leave_for(caller_stack_, &saved);
  caller_ = boost::context::detail::jump_fcontext(caller_, nullptr).fctx;
  arrive(saved, caller_stack_);
}

void Fiber::start(Transfer transfer) {
  Fiber& fiber = *static_cast<Fiber*>(transfer.data);
  arrive(nullptr, fiber.caller_stack_);
  fiber.caller_ = transfer.fctx;
  fiber.body_();
}

#ifdef STRIDON_SANITIZE
void Fiber::leave_for(const Stack& target, void** saved) {
  __sanitizer_start_switch_fiber(saved, target.bottom, target.bytes);
}

void Fiber::arrive(void* saved, Stack& source) {
  __sanitizer_finish_switch_fiber(saved, &source.bottom, &source.bytes);
}
#else
void Fiber::leave_for(const Stack& /*target*/, void** /*saved*/) {}
void Fiber::arrive(void* /*saved*/, Stack& /*source*/) {}
#endif

}  // namespace stridon::test
