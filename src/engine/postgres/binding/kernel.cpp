#include "engine/postgres/binding/kernel.h"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/parsed_data/create_scalar_function_info.hpp>

namespace lochan::engine::pg {
namespace {

struct KernelCall final : dd::FunctionData {
  KernelCall(dd::ClientContext& in, std::shared_ptr<const Kernel> of)
      : context(in), client(Client::of(in)), kernel(std::move(of)) {}

  [[nodiscard]] dd::unique_ptr<FunctionData> Copy() const override {
    return dd::make_uniq<KernelCall>(context, kernel);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return kernel->name == other.Cast<KernelCall>().kernel->name;
  }

  dd::ClientContext& context;
  Client& client;
  std::shared_ptr<const Kernel> kernel;
};

struct BodyState final : dd::FunctionLocalState {
  explicit BodyState(const KernelCall& call) : executor(call.context, *call.kernel->body) {}
  dd::ExpressionExecutor executor;
};

// The elements of all rows are taken a chunk at a time, each beside its row's other arguments.
void map_elements(dd::ExpressionExecutor& executor, dd::DataChunk& arguments, dd::Vector& result, idx_t count) {
  dd::UnifiedVectorFormat lists;
  arguments.data[0].ToUnifiedFormat(lists);
  dd::Vector& elements = dd::ListVector::GetChildMutable(arguments.data[0]);
  dd::vector<dd::LogicalType> types = arguments.GetTypes();
  types[0] = elements.GetType();
  dd::SelectionVector element_places(STANDARD_VECTOR_SIZE);
  dd::SelectionVector rows(STANDARD_VECTOR_SIZE);
  idx_t waiting = 0;
  const auto flush = [&] {
    dd::DataChunk input;
    input.InitializeEmpty(types);
    for (idx_t i = 0; i < types.size(); ++i)
      input.data[i].Slice(i == 0 ? elements : arguments.data[i], i == 0 ? element_places : rows, waiting);
    input.SetChildCardinality(waiting);
    dd::Vector mapped(dd::ListType::GetChildType(result.GetType()));
    executor.ExecuteExpression(input, mapped);
    dd::ListVector::Append(result, mapped, std::exchange(waiting, 0));
  };
  for (idx_t row = 0; row < count; ++row) {
    const idx_t at = lists.sel->get_index(row);
    if (!lists.validity.RowIsValid(at)) {
      dd::FlatVector::SetNull(result, row, true);
      continue;
    }
    const dd::list_entry_t list = lists.GetData<dd::list_entry_t>()[at];
    store(result, row, dd::list_entry_t(dd::ListVector::GetListSize(result) + waiting, list.length));
    for (idx_t i = 0; i < list.length; ++i) {
      element_places.set_index(waiting, list.offset + i);
      rows.set_index(waiting, row);
      if (++waiting == STANDARD_VECTOR_SIZE) flush();
    }
  }
  if (waiting > 0) flush();
}

void run_kernel(dd::DataChunk& arguments, dd::ExpressionState& state, dd::Vector& result) {
  const auto& call = state.expr.Cast<dd::BoundFunctionExpression>().BindInfo()->Cast<KernelCall>();
  const Kernel& kernel = *call.kernel;
  const auto executor = [&] -> auto& {
    return dd::ExecuteFunctionState::GetFunctionState(state)->Cast<BodyState>().executor;
  };
  if (kernel.body && !kernel.maps) return executor().ExecuteExpression(arguments, result);
  const bool is_constant = arguments.AllConstant() && !kernel.is_volatile;
  const idx_t count = is_constant ? 1 : arguments.size();
  try {
    kernel.maps ? map_elements(executor(), arguments, result, count)
                : kernel.run(call.client, arguments, result, count);
  } catch (const Error& error) {
    throw dd::InvalidInputException(error.hint().empty() ? error.what()
                                                         : std::format("{}\n{}", error.what(), error.hint()));
  }
  if (is_constant) result.SetVectorType(dd::VectorType::CONSTANT_VECTOR);
  dd::FlatVector::SetSize(result, arguments.size());
}

const dd::shared_ptr<const dd::ScalarFunction>& kernel_function() {
  static const dd::shared_ptr<const dd::ScalarFunction> function = [] {
    auto made = dd::make_shared_ptr<dd::ScalarFunction>("__pg", dd::vector<dd::LogicalType>(), dd::LogicalType::ANY,
                                                        run_kernel);
    made->GetSignature().AddArgs("arguments", dd::LogicalType::ANY);
    made->SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
    made->SetFallible();
    made->SetInitStateCallback([](dd::ExpressionState&, const dd::BoundFunctionExpression&,
                                  dd::FunctionData* data) -> dd::unique_ptr<dd::FunctionLocalState> {
      const auto& call = data->Cast<KernelCall>();
      return call.kernel->body ? dd::make_uniq<BodyState>(call) : nullptr;
    });
    made->SetToStringCallback([](dd::FunctionToStringInput& input) {
      std::vector<std::string> parts;
      for (const Formula& child : input.children) parts.push_back(child->ToString());
      return std::format("{}({})", input.bind_data->Cast<KernelCall>().kernel->name, lochan::join(parts, ", "));
    });
    made->SetSerializeCallback(
        [](dd::Serializer& out, const dd::optional_ptr<dd::FunctionData> data, const dd::BoundScalarFunction&) {
          const auto& call = data->Cast<KernelCall>();
          const std::scoped_lock lock(call.client.mutex);
          out.WriteProperty<idx_t>(100, "place", call.client.copied_kernels.size());
          call.client.copied_kernels.push_back(call.kernel);
        });
    made->SetDeserializeCallback(
        [](dd::Deserializer& in, dd::BoundScalarFunction& bound) -> dd::unique_ptr<dd::FunctionData> {
          auto& context = in.Get<dd::ClientContext&>();
          const std::scoped_lock lock(Client::of(context).mutex);
          auto kernel = Client::of(context).copied_kernels.at(in.ReadProperty<idx_t>(100, "place"));
          if (kernel->is_volatile) bound.SetVolatile();
          bound.SetReturnType(kernel->result);
          return dd::make_uniq<KernelCall>(context, std::move(kernel));
        });
    return made;
  }();
  return function;
}

}  // namespace

void Writer<Numeric>::set(dd::Vector& values, idx_t row, const Numeric& number) {
  using enum dd::PhysicalType;
  const dd::LogicalType& type = values.GetType();
  const dd::PhysicalType held = type.InternalType();
  if (held == VARCHAR) return store(values, row, pack(values, number));
  if (!number.is_finite()) dialect::refuse(number.text() + " as a number with fixed decimals");
  const dialect::Integer units = number.fitted(dd::DecimalType::GetWidth(type), dd::DecimalType::GetScale(type)).units;
  // 38 digits may need the one bit more than a small integer has.
  const dialect::Wide bits = units.small() ? *units.small() : (*(units / 2).small() * 2) + *(units % 2).small();
  if (held == INT128)
    return store(values, row, dd::hugeint_t(static_cast<std::int64_t>(bits >> 64), static_cast<std::uint64_t>(bits)));
  held == INT64   ? store(values, row, static_cast<std::int64_t>(bits))
  : held == INT32 ? store(values, row, static_cast<std::int32_t>(bits))
                  : store(values, row, static_cast<std::int16_t>(bits));
}

Formula call_kernel(dd::ClientContext& context, Kernel kernel, Formulas arguments) {
  dd::BoundScalarFunction bound(kernel_function());
  bound.GetArguments().clear();
  for (const Formula& argument : arguments) bound.GetArguments().push_back(argument->GetReturnType());
  bound.SetNamedArguments(arguments.size(), {});
  bound.SetReturnType(kernel.result);
  if (kernel.is_volatile) bound.SetVolatile();
  return dd::make_uniq<dd::BoundFunctionExpression>(
      std::move(bound), std::move(arguments),
      dd::make_uniq<KernelCall>(context, std::make_shared<const Kernel>(std::move(kernel))));
}

// Only so that a copied plan finds it. No statement may name it.
void register_kernels(dd::ClientContext& context) {
  dd::CreateScalarFunctionInfo info(*kernel_function());
  dd::Catalog::GetSystemCatalog(context).CreateFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db),
                                                        info);
}

}  // namespace lochan::engine::pg
