#pragma once

#define STRIDON_API __attribute__((visibility("default")))
