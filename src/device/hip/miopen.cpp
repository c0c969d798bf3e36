#include "device/hip/miopen.h"

#include <algorithm>

#include "core/errors.h"
#include "device/hip/libraries.h"

namespace stridon::miopen {

const Api& Session::api() {
  std::call_once(loading_, [&] {
    try {
      const std::vector<std::string> names = hip::library_names("STRIDON_MIOPEN", "MIOpen", {1});
      require<Error>(names.front() != "off", "it is switched off");
      const Api api{{names, "MIOpen was not found"}};
      auto& [major, minor, patch] = version_;
      require<Error>(api.version(&major, &minor, &patch) == 0 && major == 3,
                     "{} is {}, but MIOpen 3 is needed", api.library.name(), name());
      api_ = api;
    } catch (const Error& error) {
      failure_ = error.what();
    }
  });
  if (!api_) throw Error(failure_);
  return *api_;
}

std::string Session::name() const { return formatted("MIOpen {}", join(version_, ".")); }

void Session::use(Stream stream, const std::function<void(Handle*)>& body) {
  const Api& loaded = api();
  in_context_([&] {
    const std::scoped_lock lock(using_);
    if (handle_ == nullptr) check(loaded.create_handle(&handle_, nullptr), "start");
    check(loaded.set_stream(handle_, stream.handle), "use the stream");
    body(handle_);
  });
}

void Session::check(Status status, std::string_view action) {
  if (status != 0) fail<Error>("MIOpen could not {}: {}", action, api().error_text(status));
}

std::shared_ptr<Tensor> Session::describe(const Layout& layout) {
  DataType type = DataType::float32;
  if (layout.dtype == DType::float16) type = DataType::float16;
  if (layout.dtype == DType::bfloat16) type = DataType::bfloat16;
  Tensor* tensor = nullptr;
  check(api().create_tensor(&tensor), "describe a tensor");
  std::shared_ptr<Tensor> owned(tensor, api().destroy_tensor);
  check(api().set_tensor(tensor, type, layout.rank(), as_ints(layout.shape).data(),
                         as_ints(layout.strides).data()),
        "describe a tensor");
  return owned;
}

std::shared_ptr<void> Session::scratch(std::size_t bytes) {
  return backend_.allocate(std::max<std::size_t>(bytes, 1), {});
}

}  // namespace stridon::miopen
