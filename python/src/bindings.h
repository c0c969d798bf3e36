#pragma once

#include <nanobind/nanobind.h>

namespace stridon::python {

void bind_operators(nanobind::module_& module);
void bind_problems(nanobind::module_& module);

}  // namespace stridon::python
