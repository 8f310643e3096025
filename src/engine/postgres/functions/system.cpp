// Functions about the connection and the catalogs.
#include "base/version.h"
#include "dialect/settings.h"
#include "dialect/syntax/keywords.h"
#include "engine/postgres/catalog/catalog.h"
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using Id = ObjectId<>;

void add_constant(Functions& all, std::string_view names, const dd::Value& value) {
  all.form(names, 0, [value](Binder&, Formulas&) { return constant(value); });
}

template <typename Function>
void add_of_connection(Functions& all, std::string_view names, Type type, Function function) {
  all.build(names, "",
            [=](Binder& binder, Formulas&) { return binder.cast(constant(dd::Value(function(binder))), type); });
  all.mark(names, [](auto& entry) { entry.varies = true; });
}

optional<std::string> setting_named(Client& client, Text given, bool may_be_missing) {
  const std::string name = to_lower(given);
  const std::scoped_lock lock(client.mutex);
  if (const auto changed = std::ranges::find_last(client.changed_settings, name, &model::ChangedSetting::name);
      !changed.empty())
    return changed.front().value;
  if (client.given.settings.contains(name)) return client.given.settings.at(name);
  return may_be_missing
             ? std::nullopt
             : (dialect::fail(std::format("unrecognized configuration parameter {}", excerpt(name))), std::nullopt);
}

std::string set_config(Client& client, Text given, optional<Text> value, bool is_local) {
  const std::string name = to_lower(given);
  if (!client.is_present || !value) dialect::refuse("set_config with NULL, or apart from a PostgreSQL client,");
  const std::string shown =
      dialect::checked_setting(name, std::string(*value), setting_named(client, name, true).value_or(""));
  const std::scoped_lock lock(client.mutex);
  std::erase_if(client.changed_settings, [&](const model::ChangedSetting& each) { return each.name == name; });
  if (client.changed_settings.size() == 1000) dialect::fail("A statement changes too many settings.");
  client.changed_settings.push_back({name, shown, is_local});
  return shown;
}

void add_connection_functions(Functions& all) {
  const auto setting = [](Binder& binder, const char* name) {
    return setting_named(binder.client, name, true).value_or("");
  };
  add_of_connection(all, "current_user session_user current_role user", Oid::name,
                    [](Binder& binder) { return session_of(binder.context).user; });
  add_of_connection(all, "current_database current_catalog", Oid::name,
                    [](Binder& binder) { return binder.client.given.database; });
  add_of_connection(all, "current_schema", Oid::name, [](Binder& binder) {
    return binder.client.given.search_path.empty() ? dd::Value() : dd::Value(binder.client.given.search_path.front());
  });
  add_of_connection(all, "pg_backend_pid", Oid::int4,
                    [](Binder& binder) { return std::to_string(binder.client.given.process_id); });
  add_of_connection(all, "version", Oid::text, [=](Binder& binder) {
    return std::format("PostgreSQL {} (Lochan {})", setting(binder, "server_version"), version());
  });
  all.add("current_schemas", [](Client& client, bool with_implicit) {
    std::vector<Name> names(with_implicit ? 1 : 0, Name{"pg_catalog"});
    for (const std::string& each : client.given.search_path) names.push_back({each});
    return names;
  });
  all.add("current_setting", setting_named);
  all.add("current_setting", [](Client& client, Text name) { return setting_named(client, name, false); });
  Kernel setter = kernel("set_config", set_config);
  setter.is_volatile = true;
  all.add_kernel("set_config", setter);
  all.mark("current_schemas current_setting set_config", [](Function& function) { function.varies = true; });
  add_constant(all, "pg_is_in_recovery pg_is_other_temp_schema", dd::Value::BOOLEAN(false));
  add_constant(all, "pg_my_temp_schema", dd::Value::BIGINT(0).WithType(engine_type(Oid::oid)));
  add_constant(all, "pg_encoding_to_char pg_client_encoding getdatabaseencoding",
               dd::Value("UTF8").WithType(engine_type(Oid::name)));
  // No lock can have been taken.
  add_constant(all, "pg_advisory_unlock_all", dd::Value(""));
  all.native("gen_random_uuid uuidv4", "", "gen_random_uuid");
  all.form("pg_typeof", 1, [](Binder& binder, Formulas& given) {
    const Type type = type_of(given[0]) == Oid::unknown ? Oid::unknown : wire_type(given[0]->GetReturnType());
    // It keeps its argument, which may be an aggregate.
    return binder.apply(
        std::format("type {}", type.oid()), [type](bool) { return ObjectId<Oid::regtype>{{type.oid()}}; },
        is_null(std::move(given[0])));
  });
  all.refuse(
      "txid_current pg_sleep pg_postmaster_start_time pg_conf_load_time inet_client_addr inet_client_port "
      "inet_server_addr inet_server_port uuid_extract_timestamp uuid_extract_version");
}

template <Oid Kind>
void add_lookup(Functions& all) {
  all.add(std::format("to_{}", Type(Kind).entry().name), [](Client& client, Text name) {
    return Catalog::of(client).find_id(Kind, name).transform([](std::int64_t id) { return ObjectId<Kind>{{id}}; });
  });
}

optional<std::string> description_of(Client& client, Id id, std::int32_t place) {
  const Catalog::Table* table = Catalog::of(client).find(id.value);
  if (table == nullptr || place < 0 || place > std::ssize(table->columns)) return std::nullopt;
  const std::string& text = place == 0 ? table->description : table->columns[place - 1].description;
  return text.empty() ? std::nullopt : optional(text);
}

optional<std::string> view_definition(Client& client, Id id) {
  const Catalog::Table* table = Catalog::of(client).find(id.value);
  return table != nullptr && !table->view_sql.empty() ? optional(table->view_sql) : std::nullopt;
}

std::string pretty_size(const Numeric& bytes) {
  dialect::Integer size = bytes.truncated(0).units;
  if (size.abs() < 10 * 1024) return bytes.text() + " bytes";
  std::size_t place = 0;
  for (size = size / 512; size.abs() >= (20 * 1024) - 1 && place < 4; ++place) size = size / 1024;
  return std::format("{} {}", Numeric{(size + size.sign()) / 2}.text(),
                     std::array{"kB", "MB", "GB", "TB", "PB"}.at(place));
}

void add_catalog_functions(Functions& all) {
  add_lookup<Oid::regclass>(all);
  add_lookup<Oid::regtype>(all);
  add_lookup<Oid::regproc>(all);
  add_lookup<Oid::regnamespace>(all);
  all.add("format_type", [](Id id, optional<std::int32_t> modifier) { return format_type(id.value, modifier); });
  all.add("col_description", description_of);
  all.add("obj_description", [](Client& client, Id id) { return description_of(client, id, 0); });
  all.add("obj_description", [](Client& client, Id id, Text) { return description_of(client, id, 0); });
  all.add("pg_get_viewdef", view_definition);
  all.add("pg_get_viewdef", [](Client& client, Id id, bool) { return view_definition(client, id); });
  all.add("pg_table_is_visible", [](Client& client, Id id) {
    const Catalog::Table* table = Catalog::of(client).find(id.value);
    return table != nullptr ? optional(table->is_visible) : std::nullopt;
  });
  all.mark(
      "to_regclass to_regtype to_regproc to_regnamespace col_description obj_description pg_get_viewdef "
      "pg_table_is_visible",
      [](Function& function) { function.reads_catalog = true; });
  all.form("pg_get_userbyid", 1, [](Binder& binder, Formulas&) { return binder.call("current_user", {}); });
  all.add("pg_size_pretty", pretty_size);
  all.form("pg_get_keywords", 0, [](Binder&, Formulas&) {
    dd::vector<dd::Value> words;
    for (const std::string& word : dialect::reserved_words())
      words.push_back(dd::Value::STRUCT({{"word", word}, {"catcode", "R"}, {"catdesc", "reserved"}}));
    return constant(dd::Value::LIST(std::move(words)));
  });
  all.mark_sets("pg_get_keywords", {"word", "catcode", "catdesc"});
  // Drivers call it only for the columns of indexes, of which there are none.
  all.form("_pg_expandarray", 1, [](Binder&, Formulas&) {
    return constant(dd::Value::LIST(
        dd::LogicalType::STRUCT({{"x", dd::LogicalType::SMALLINT}, {"n", dd::LogicalType::INTEGER}}), {}));
  });
  all.mark_sets("_pg_expandarray", {"x", "n"});
  add_constant(all, "pg_partition_ancestors", dd::Value::LIST(engine_type(Oid::regclass), {}));
  all.mark_sets("pg_partition_ancestors", {"relid"});
  // The catalogs list only what the reader may see.
  add_constant(all,
               "pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_relation_is_publishable "
               "pg_has_role has_table_privilege has_schema_privilege has_database_privilege has_column_privilege "
               "has_any_column_privilege has_function_privilege",
               dd::Value::BOOLEAN(true));
  add_constant(
      all,
      "pg_get_expr pg_get_constraintdef pg_get_indexdef pg_get_ruledef pg_get_triggerdef pg_get_partkeydef "
      "pg_get_serial_sequence pg_get_statisticsobjdef_columns pg_get_function_result pg_get_function_arguments "
      "pg_get_function_identity_arguments pg_get_functiondef pg_tablespace_location shobj_description",
      dd::Value(dd::LogicalType::VARCHAR));
  add_constant(
      all,
      "pg_relation_size pg_table_size pg_total_relation_size pg_indexes_size pg_database_size pg_stat_get_numscans",
      dd::Value(dd::LogicalType::BIGINT));
}

}  // namespace

void add_system_functions(Functions& all) {
  add_connection_functions(all);
  add_catalog_functions(all);
}

}  // namespace lochan::engine::pg
