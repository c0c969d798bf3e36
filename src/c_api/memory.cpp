// Devices, their memory, and layouts within it.

#include "c_api/values.h"
#include "core/layouts.h"

using namespace stridon;
using namespace stridon::c_api;

struct stridon_buffer {
  Buffer value;
};

namespace {

/// Layout's own functions trust it, and C may have filled it with anything.
Layout checked_layout(const stridon_layout* given) {
  Layout layout = from_c(*non_null("layout", given));
  canonicalize(layout);
  return layout;
}

void give_dense_layout(Layout (*make)(DType, const Dims&), stridon_dtype dtype,
                       const stridon_dims& shape, stridon_layout* layout) {
  *non_null("layout", layout) = to_c(make(dtype_from_c("dtype", dtype), from_c("shape", shape)));
}

}  // namespace

stridon_status stridon_device_parse(const char* text, stridon_device* device) {
  return guarded(
      __func__, [&] { *non_null("device", device) = to_c(Device::parse(non_null("text", text))); });
}

stridon_status stridon_device_count(size_t* count) {
  return guarded(__func__, [&] { *non_null("count", count) = devices().size(); });
}

stridon_status stridon_device_status(size_t place, stridon_device* device, bool* usable,
                                     char** description) {
  return guarded(__func__, [&] {
    non_null("device", device);
    non_null("usable", usable);
    const DeviceStatus status = entry_at(devices(), place);
    give_text("description", description, status.description);
    *device = to_c(status.device);
    *usable = status.usable;
  });
}

stridon_status stridon_thread_count(int32_t* threads) {
  return guarded(__func__, [&] { *non_null("threads", threads) = thread_count(); });
}

stridon_status stridon_set_thread_count(int32_t threads) {
  return guarded(__func__, [&] { set_thread_count(threads); });
}

stridon_status stridon_synchronize(stridon_device device, stridon_stream stream) {
  return guarded(__func__, [&] { synchronize(from_c(device), {stream}); });
}

stridon_status stridon_copy_bytes(stridon_device device, void* to, const void* from, size_t bytes,
                                  stridon_stream stream) {
  return guarded(__func__, [&] { copy_bytes(from_c(device), to, from, bytes, {stream}); });
}

stridon_status stridon_buffer_create(stridon_device device, size_t bytes, stridon_stream stream,
                                     stridon_buffer** buffer) {
  return guarded(__func__, [&] {
    give_handle("buffer", buffer, [&] { return Buffer(from_c(device), bytes, {stream}); });
  });
}

void* stridon_buffer_data(const stridon_buffer* buffer) {
  return buffer == nullptr ? nullptr : buffer->value.data();
}

void stridon_buffer_destroy(stridon_buffer* buffer) { delete buffer; }

stridon_status stridon_layout_contiguous(stridon_dtype dtype, stridon_dims shape,
                                         stridon_layout* layout) {
  return guarded(__func__, [&] { give_dense_layout(Layout::contiguous, dtype, shape, layout); });
}

stridon_status stridon_layout_channels_last(stridon_dtype dtype, stridon_dims shape,
                                            stridon_layout* layout) {
  return guarded(__func__, [&] { give_dense_layout(Layout::channels_last, dtype, shape, layout); });
}

stridon_status stridon_layout_parse(const char* text, stridon_layout* layout) {
  return guarded(
      __func__, [&] { *non_null("layout", layout) = to_c(Layout::parse(non_null("text", text))); });
}

stridon_status stridon_layout_text(const stridon_layout* layout, char** text) {
  return guarded(__func__, [&] { give_text("text", text, checked_layout(layout).text()); });
}

stridon_status stridon_layout_bytes(const stridon_layout* layout, int64_t* begin, int64_t* end) {
  return guarded(__func__, [&] {
    non_null("begin", begin);
    non_null("end", end);
    const Layout::ByteRange bytes = checked_layout(layout).bytes();
    *begin = bytes.begin;
    *end = bytes.end;
  });
}
