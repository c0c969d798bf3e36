#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <stridon/stridon.h>
#include <string.h>

static inline void expect_at(bool holds, const char* claim, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not so: %s\nThe last error: %s\n", file, line, claim,
          stridon_last_error());
  exit(1);
}

#define EXPECT(claim) expect_at(claim, #claim, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == STRIDON_OK)
#define EXPECT_FAILURE(call, status, message) \
  EXPECT((call) == (status) && strstr(stridon_last_error(), message) != nullptr)
#define EXPECT_BAD_VALUE(call, message) EXPECT_FAILURE(call, STRIDON_VALUE_ERROR, message)

static inline stridon_tensor host_tensor(void* data, const char* layout) {
  stridon_tensor tensor = {.data = data};
  EXPECT_OK(stridon_layout_parse(layout, &tensor.layout));
  return tensor;
}
