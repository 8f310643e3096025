// A function of ours as the engine runs it. One is made from any C++ function whose types columns.h knows.
#pragma once

#include <functional>

#include "engine/postgres/binding/columns.h"
#include "engine/postgres/client.h"

namespace lochan::engine::pg {

using Formula = dd::unique_ptr<dd::Expression>;
using Formulas = dd::vector<Formula>;

struct Kernel {
  std::string name;  // With the types, it tells calls apart.
  std::vector<Type> parameters;
  dd::LogicalType result;
  std::function<void(Client&, dd::DataChunk& arguments, dd::Vector& result, idx_t count)> run;
  bool is_volatile = false;
  // Instead of `run`: an expression over the arguments. With `maps`, the first is a list and stands for each element.
  std::shared_ptr<const dd::Expression> body;
  bool maps = false;
};

template <typename Result, typename... Arguments, typename Call>
Kernel kernel_calling(const std::string& name, Call call) {
  const auto run = [call](Client& client, dd::DataChunk& arguments, dd::Vector& result, idx_t count) {
    [&]<std::size_t... Place>(std::index_sequence<Place...> /*places*/) {
      std::tuple<Reader<Arguments>...> readers(arguments.data[Place]...);
      for (idx_t row = 0; row < count; ++row) {
        if ((std::get<Place>(readers).is_null(row) || ...)) {
          dd::FlatVector::SetNull(result, row, true);
        } else {
          Writer<Result>::set(result, row, call(client, std::get<Place>(readers).at(row)...));
        }
      }
    }(std::index_sequence_for<Arguments...>());
  };
  return {.name = name, .parameters = {Reader<Arguments>::type...}, .result = Writer<Result>::type(), .run = run};
}

template <typename Result, typename... Arguments>
Kernel kernel_of(const std::string& name, const std::function<Result(Arguments...)>& function) {
  return kernel_calling<Result, std::decay_t<Arguments>...>(
      name, [function](Client& /*client*/, const auto&... each) { return function(each...); });
}

template <typename Result, typename... Arguments>
Kernel kernel_of(const std::string& name, const std::function<Result(const Formats&, Arguments...)>& function) {
  return kernel_calling<Result, std::decay_t<Arguments>...>(
      name, [function](Client& client, const auto&... each) { return function(client.formats, each...); });
}

template <typename Result, typename... Arguments>
Kernel kernel_of(const std::string& name, const std::function<Result(Client&, Arguments...)>& function) {
  return kernel_calling<Result, std::decay_t<Arguments>...>(name, function);
}

// The function may take the Formats or the Client first. It is not called for NULL, unless it takes an optional.
template <typename Function>
Kernel kernel(const std::string& name, Function function) {
  return kernel_of(name, std::function(std::move(function)));
}

// The arguments must have the kernel's types.
Formula call_kernel(dd::ClientContext& context, Kernel kernel, Formulas arguments);
void register_kernels(dd::ClientContext& context);

}  // namespace lochan::engine::pg
