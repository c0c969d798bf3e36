#pragma once

#include <stdexcept>

#include "stridon/export.h"

namespace stridon {

/// Every failure. Thrown as itself when the cause is the machine: no driver, no memory.
class STRIDON_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad shape, stride, pointer or argument. Nothing was written.
class STRIDON_API ValueError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the operator does not take. Nothing was written.
class STRIDON_API TypeError : public Error {
 public:
  using Error::Error;
};

}  // namespace stridon
