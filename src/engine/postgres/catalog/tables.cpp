#include "engine/postgres/catalog/tables.h"

#include "base/text.h"
#include "dialect/translation.h"
#include "engine/statement.h"

namespace lochan::engine::pg {
namespace {

using CatalogTables = std::map<std::string, CatalogTable>;

// Each is NAME[:TYPE][=VALUE]. The types of an oid, a truth value and a text are also written as nothing, ? and $. With
// no value, a number is 0, a truth value false, and anything else NULL.
std::vector<CatalogColumn> catalog_columns(std::string_view listed) {
  std::vector<CatalogColumn> columns;
  for (const std::string& each : split(listed, ' ')) {
    const std::vector<std::string> sides = split(each, '=');
    const std::size_t end = std::min(sides[0].find_first_of(":?$"), sides[0].size());
    const std::string mark = sides[0].substr(end);
    const Type type = mark.empty()  ? Oid::oid
                      : mark == "?" ? Oid::boolean
                      : mark == "$" ? Oid::text
                                    : Type::named(mark.substr(1)).value();
    const bool is_zero = type == Oid::boolean || type.category() == dialect::Category::number;
    const auto value = sides.size() > 1 ? std::optional(sides[1])
                       : is_zero        ? std::optional<std::string>("0")
                                        : std::nullopt;
    columns.push_back({sides[0].substr(0, end), type, value == "null" ? std::nullopt : value});
  }
  return columns;
}

std::optional<std::string> text_or_none(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

template <typename Rows>
void add_table(CatalogTables& all, const char* name, std::string_view columns, Rows rows) {
  all[name] = {catalog_columns(columns), [rows](const SessionState& session, const Client& client, CatalogRows& out) {
                 rows(session, client, out);
               }};
}

// `row` gives that of one table or view, or none.
template <typename Row>
void add_for_tables(CatalogTables& all, const char* name, std::string_view columns, Row row) {
  add_table(all, name, columns, [row](const SessionState& session, const Client& client, CatalogRows& out) {
    for (const Catalog::Table& table : Catalog::of(client).tables) {
      if (std::vector<CatalogField> fields = row(session, client, table); !fields.empty())
        out.push_back(std::move(fields));
    }
  });
}

template <typename Row>
void add_for_columns(CatalogTables& all, const char* name, std::string_view columns, Row row) {
  add_table(all, name, columns, [row](const SessionState&, const Client& client, CatalogRows& out) {
    for (const Catalog::Table& table : Catalog::of(client).tables) {
      for (const auto& [place, column] : std::views::enumerate(table.columns))
        out.push_back(row(client, table, column, place + 1));
    }
  });
}

void add_empty_tables(CatalogTables& all) {
  constexpr auto tables = std::to_array<std::pair<const char*, const char*>>({
      {"pg_attrdef", "oid adrelid adnum:int2 adbin$"},
      {"pg_auth_members", "oid roleid member grantor admin_option? inherit_option? set_option?"},
      {"pg_collation",
       "oid collname:name collnamespace collowner collprovider:char collisdeterministic? collencoding:int4 "
       "collcollate$ collctype$"},
      {"pg_constraint",
       "oid conname:name connamespace contype:char condeferrable? condeferred? conenforced? convalidated? conperiod? "
       "conrelid contypid conindid conparentid confrelid confupdtype:char confdeltype:char confmatchtype:char "
       "conislocal? coninhcount:int4 connoinherit? conkey:int2[] confkey:int2[] conexclop:oid[] conbin$"},
      {"pg_enum", "oid enumtypid enumsortorder:float4 enumlabel:name"},
      {"pg_event_trigger", "oid evtname:name evtevent:name evtfoid evtenabled:char"},
      {"pg_extension",
       "oid extname:name extowner extnamespace extrelocatable? extversion$ extconfig:oid[] extcondition:text[]"},
      {"pg_foreign_server", "oid srvname:name srvfdw srvoptions:text[]"},
      {"pg_foreign_table", "ftrelid ftserver ftoptions:text[]"},
      {"pg_index",
       "indexrelid indrelid indnatts:int2 indnkeyatts:int2 indisunique? indnullsnotdistinct? indisprimary? "
       "indisexclusion? indimmediate? indisclustered? indisvalid? indcheckxmin? indisready? indislive? indisreplident? "
       "indkey:int2[] indcollation:oid[] indclass:oid[] indoption:int2[] indexprs$ indpred$"},
      {"pg_indexes", "schemaname:name tablename:name indexname:name tablespace:name indexdef$"},
      {"pg_inherits", "inhrelid inhparent inhseqno:int4 inhdetachpending?"},
      {"pg_language", "oid lanname:name"},
      {"pg_locks", "locktype$ database relation pid:int4 mode$ granted?"},
      {"pg_matviews",
       "schemaname:name matviewname:name matviewowner:name tablespace:name hasindexes? ispopulated? definition$"},
      {"pg_opclass", "oid opcmethod opcname:name opcnamespace opcintype opcdefault?"},
      {"pg_partitioned_table", "partrelid partstrat:char partnatts:int2 partattrs:int2[]"},
      {"pg_policy", "oid polname:name polrelid polcmd:char polpermissive? polroles:oid[] polqual$ polwithcheck$"},
      {"pg_publication", "oid pubname:name pubowner puballtables?"},
      {"pg_publication_namespace", "oid pnpubid pnnspid"},
      {"pg_publication_rel", "oid prpubid prrelid prqual$ prattrs:int2[]"},
      {"pg_range", "rngtypid rngsubtype rngmultitypid"},
      {"pg_rewrite", "oid rulename:name ev_class ev_type:char ev_enabled:char is_instead?"},
      {"pg_sequence",
       "seqrelid seqtypid seqstart:int8 seqincrement:int8 seqmax:int8 seqmin:int8 seqcache:int8 seqcycle?"},
      {"pg_shdescription", "objoid classoid description$"},
      {"pg_stat_activity", "datname:name pid:int4 usename:name application_name$ state$ query$"},
      {"pg_stat_user_tables", "relid schemaname:name relname:name n_live_tup:int8"},
      {"pg_statistic_ext", "oid stxrelid stxname:name stxnamespace stxstattarget:int4 stxkeys:int2[] stxkind:char[]"},
      {"pg_tablespace", "oid spcname:name spcowner spcacl:text[] spcoptions:text[]"},
      {"pg_trigger", "oid tgrelid tgparentid tgname:name tgfoid tgtype:int2 tgenabled:char tgisinternal? tgconstraint"},
      {"information_schema.table_constraints",
       "constraint_catalog$ constraint_schema$ constraint_name$ table_catalog$ table_schema$ table_name$ "
       "constraint_type$ is_deferrable$ initially_deferred$"},
      {"information_schema.key_column_usage",
       "constraint_catalog$ constraint_schema$ constraint_name$ table_catalog$ table_schema$ table_name$ column_name$ "
       "ordinal_position:int4 position_in_unique_constraint:int4"},
      {"information_schema.constraint_column_usage",
       "table_catalog$ table_schema$ table_name$ column_name$ constraint_catalog$ constraint_schema$ constraint_name$"},
      {"information_schema.referential_constraints",
       "constraint_catalog$ constraint_schema$ constraint_name$ unique_constraint_catalog$ unique_constraint_schema$ "
       "unique_constraint_name$ match_option$ update_rule$ delete_rule$"},
      {"information_schema.check_constraints", "constraint_catalog$ constraint_schema$ constraint_name$ check_clause$"},
      {"information_schema.role_table_grants",
       "grantor$ grantee$ table_catalog$ table_schema$ table_name$ privilege_type$ is_grantable$"},
      {"information_schema.routines",
       "specific_name$ routine_catalog$ routine_schema$ routine_name$ routine_type$ data_type$"},
      {"information_schema.sequences", "sequence_catalog$ sequence_schema$ sequence_name$ data_type$"},
  });
  for (const auto& [name, columns] : tables) all[name] = {catalog_columns(columns)};
}

void add_relation_tables(CatalogTables& all) {
  using Fields = std::vector<CatalogField>;
  using Table = Catalog::Table;
  add_table(all, "pg_namespace", "oid nspname:name nspowner=10 nspacl:text[]",
            [](const auto&, const Client& client, CatalogRows& out) {
              for (const auto& [id, name] : Catalog::of(client).schemas)
                out.push_back({{"oid", id}, {"nspname", name}});
            });
  add_for_tables(all, "pg_class",
                 "oid relname:name relnamespace reltype reloftype relowner=10 relam relfilenode reltablespace "
                 "relpages:int4 reltuples:float4=-1 relallvisible:int4 reltoastrelid relhasindex? relisshared? "
                 "relpersistence:char=p relkind:char relnatts:int2 relchecks:int2 relhasrules? relhastriggers? "
                 "relhassubclass? relrowsecurity? relforcerowsecurity? relispopulated?=1 relreplident:char=d "
                 "relispartition? relacl:text[] reloptions:text[] relpartbound$ tableoid=1259",
                 [](const auto&, const auto&, const Table& table) {
                   return Fields{{"oid", table.id},
                                 {"relname", table.name},
                                 {"relnamespace", table.schema_id},
                                 {"relkind", table.view_sql.empty() ? "r" : "v"},
                                 {"relnatts", std::ssize(table.columns)},
                                 {"relpersistence", table.schema == model::temporary_schema ? "t" : "p"}};
                 });
  add_for_columns(all, "pg_attribute",
                  "attrelid attname:name atttypid attstattarget:int4=-1 attlen:int2 attnum:int2 attndims:int4 "
                  "atttypmod:int4 attbyval? attalign:char=i attstorage:char=p attcompression:char= attnotnull? "
                  "atthasdef? atthasmissing? attidentity:char= attgenerated:char= attisdropped? attislocal?=1 "
                  "attinhcount:int4 attcollation attacl:text[] attoptions:text[] attfdwoptions:text[]",
                  [](const auto&, const Table& table, const Catalog::Column& column, std::int64_t place) {
                    return Fields{{"attrelid", table.id},
                                  {"attname", column.name},
                                  {"atttypid", column.type.oid()},
                                  {"attlen", column.type.is_array ? -1 : column.type.entry().bytes},
                                  {"attnum", place},
                                  {"attndims", column.type.is_array},
                                  {"atttypmod", column.modifier},
                                  {"attnotnull", column.is_required}};
                  });
  add_table(all, "pg_description", "objoid classoid=1259 objsubid:int4 description$",
            [](const auto&, const Client& client, CatalogRows& out) {
              for (const Table& table : Catalog::of(client).tables) {
                for (std::int64_t place = 0; place <= std::ssize(table.columns); ++place) {
                  const std::string& text = place == 0 ? table.description : table.columns[place - 1].description;
                  if (!text.empty()) out.push_back({{"objoid", table.id}, {"objsubid", place}, {"description", text}});
                }
              }
            });
  // A view is a rule, which belongs to it and depends on what it reads.
  add_table(all, "pg_depend",
            "classid=2618 objid objsubid:int4 refclassid=1259 refobjid refobjsubid:int4 deptype:char=n",
            [](const auto&, const Client& client, CatalogRows& out) {
              std::map<std::string, std::int64_t> ids;
              for (const Table& table : Catalog::of(client).tables)
                ids[to_lower(table.schema + '.' + table.name)] = table.id;
              for (const Table& view : Catalog::of(client).tables) {
                if (view.view_sql.empty()) continue;
                out.push_back({{"objid", view.id}, {"refobjid", view.id}, {"deptype", "i"}});
                for (const std::string& read : analyze(view.view_sql).tables) {
                  if (ids.contains(to_lower(read)))
                    out.push_back({{"objid", view.id}, {"refobjid", ids[to_lower(read)]}});
                }
              }
            });
  add_for_tables(
      all, "pg_tables",
      "schemaname:name tablename:name tableowner:name tablespace:name hasindexes? hasrules? hastriggers? rowsecurity?",
      [](const SessionState& session, const auto&, const Table& table) {
        return table.view_sql.empty()
                   ? Fields{{"schemaname", table.schema}, {"tablename", table.name}, {"tableowner", session.user}}
                   : Fields();
      });
  add_for_tables(all, "pg_views", "schemaname:name viewname:name viewowner:name definition$",
                 [](const SessionState& session, const auto&, const Table& table) {
                   return table.view_sql.empty() ? Fields()
                                                 : Fields{{"schemaname", table.schema},
                                                          {"viewname", table.name},
                                                          {"viewowner", session.user},
                                                          {"definition", table.view_sql}};
                 });
}

void add_information_schema(CatalogTables& all) {
  using Fields = std::vector<CatalogField>;
  using Table = Catalog::Table;
  const auto named = [](const Client& client, const Table& table, Fields more) {
    more.insert(more.end(),
                {{"table_catalog", client.given.database}, {"table_schema", table.schema}, {"table_name", table.name}});
    return more;
  };
  add_table(all, "information_schema.schemata",
            "catalog_name$ schema_name$ schema_owner$ default_character_set_catalog$ default_character_set_schema$ "
            "default_character_set_name$ sql_path$",
            [](const SessionState& session, const Client& client, CatalogRows& out) {
              for (const auto& [id, name] : Catalog::of(client).schemas)
                out.push_back(
                    {{"catalog_name", client.given.database}, {"schema_name", name}, {"schema_owner", session.user}});
            });
  add_for_tables(all, "information_schema.tables",
                 "table_catalog$ table_schema$ table_name$ table_type$ self_referencing_column_name$ "
                 "reference_generation$ user_defined_type_catalog$ user_defined_type_schema$ user_defined_type_name$ "
                 "is_insertable_into$ is_typed$=NO commit_action$ table_comment$",
                 [=](const auto&, const Client& client, const Table& table) {
                   return named(client, table,
                                {{"table_type", table.view_sql.empty() ? "BASE TABLE" : "VIEW"},
                                 {"is_insertable_into", table.view_sql.empty() ? "YES" : "NO"},
                                 {"table_comment", text_or_none(table.description)}});
                 });
  add_for_tables(all, "information_schema.views",
                 "table_catalog$ table_schema$ table_name$ view_definition$ check_option$=NONE is_updatable$=NO "
                 "is_insertable_into$=NO",
                 [=](const auto&, const Client& client, const Table& table) {
                   return table.view_sql.empty() ? Fields()
                                                 : named(client, table, {{"view_definition", table.view_sql}});
                 });
  add_for_columns(
      all, "information_schema.columns",
      "table_catalog$ table_schema$ table_name$ column_name$ ordinal_position:int4 column_default$ is_nullable$ "
      "data_type$ character_maximum_length:int4=null character_octet_length:int4=null numeric_precision:int4=null "
      "numeric_precision_radix:int4=null numeric_scale:int4=null datetime_precision:int4=null interval_type$ "
      "interval_precision:int4=null character_set_catalog$ character_set_schema$ character_set_name$ "
      "collation_catalog$ collation_schema$ collation_name$ domain_catalog$ domain_schema$ domain_name$ udt_catalog$ "
      "udt_schema$=pg_catalog udt_name$ dtd_identifier$ is_self_referencing$=NO is_identity$=NO identity_generation$ "
      "identity_start$ identity_increment$ identity_maximum$ identity_minimum$ identity_cycle$=NO is_generated$=NEVER "
      "generation_expression$ is_updatable$=YES column_comment$",
      [=](const Client& client, const Table& table, const Catalog::Column& column, std::int64_t place) {
        const Type type = column.type;
        Fields fields{{"column_name", column.name},
                      {"ordinal_position", place},
                      {"dtd_identifier", place},
                      {"is_nullable", column.is_required ? "NO" : "YES"},
                      {"data_type", type.is_array ? "ARRAY" : type.sql_name()},
                      {"udt_catalog", client.given.database},
                      {"udt_name", std::format("{}{}", type.is_array ? "_" : "", type.entry().name)},
                      {"column_comment", text_or_none(column.description)}};
        if (type.category() == dialect::Category::number)
          fields.emplace_back("numeric_precision_radix", type == Oid::numeric ? 10 : 2);
        if (type.is_integer())
          fields.insert(fields.end(), {{"numeric_precision", 8 * type.entry().bytes}, {"numeric_scale", "0"}});
        if (type == Oid::float4 || type == Oid::float8)
          fields.emplace_back("numeric_precision", type == Oid::float4 ? 24 : 53);
        if (column.modifier >= 0)
          fields.insert(fields.end(), {{"numeric_precision", (column.modifier - 4) >> 16},
                                       {"numeric_scale", (column.modifier - 4) & 0xFFFF}});
        if (type.category() == dialect::Category::moment || type == Oid::interval)
          fields.emplace_back("datetime_precision", type == Oid::date ? 0 : 6);
        return named(client, table, std::move(fields));
      });
  add_table(all, "information_schema.character_sets",
            "character_set_catalog$ character_set_schema$ character_set_name$=UTF8",
            [](const auto&, const auto&, CatalogRows& out) { out.emplace_back(); });
}

void add_system_tables(CatalogTables& all) {
  add_table(all, "pg_type",
            "oid typname:name typnamespace=11 typowner=10 typlen:int2 typbyval? typtype:char typcategory:char "
            "typispreferred? typisdefined?=1 typdelim:char=, typrelid typsubscript:regproc typelem typarray "
            "typinput:regproc typoutput:regproc typreceive:regproc typsend:regproc typmodin:regproc typmodout:regproc "
            "typanalyze:regproc typalign:char=i typstorage:char=p typnotnull? typbasetype typtypmod:int4=-1 "
            "typndims:int4 typcollation typdefaultbin$ typdefault$ typacl:text[]",
            [](const auto&, const auto&, CatalogRows& out) {
              for (const dialect::TypeEntry& entry : dialect::known_types()) {
                for (const Type type : {Type(entry.oid), Type(entry.oid).array()}) {
                  if (type.oid() == 0) continue;
                  const auto procedure = [&](const char* action) { return Catalog::procedure_of(type, action).id; };
                  out.push_back({{"oid", type.oid()},
                                 {"typname", std::format("{}{}", type.is_array ? "_" : "", entry.name)},
                                 {"typlen", type.is_array ? -1 : entry.bytes},
                                 {"typtype", entry.category == dialect::Category::pseudo ? "p" : "b"},
                                 {"typcategory", std::string(1, std::to_underlying(type.category()))},
                                 {"typispreferred", type.is_preferred()},
                                 {"typelem", type.is_array ? type.element().oid() : 0},
                                 {"typarray", type.is_array ? 0 : entry.array_oid},
                                 {"typinput", procedure("in")},
                                 {"typoutput", procedure("out")},
                                 {"typreceive", type == Oid::trigger ? 0 : procedure("recv")},
                                 {"typsend", procedure("send")}});
                }
              }
            });
  add_table(all, "pg_proc",
            "oid proname:name pronamespace=11 proowner=10 prolang=12 procost:float4=1 prorows:float4 provariadic "
            "prokind:char=f prosecdef? proleakproof? proisstrict?=1 proretset? provolatile:char=i proparallel:char=s "
            "pronargs:int2=1 pronargdefaults:int2 prorettype=2281 proargtypes:oid[] proallargtypes:oid[] "
            "proargmodes:char[] proargnames:text[] proargdefaults$ prosrc$ probin$ proconfig:text[] proacl:text[]",
            [](const auto&, const auto&, CatalogRows& out) {
              for (const Catalog::Procedure& each : Catalog::procedures())
                out.push_back({{"oid", each.id}, {"proname", each.name}, {"prosrc", each.name}});
            });
  add_table(
      all, "pg_database",
      "oid=1 datname:name datdba=10 encoding:int4=6 datlocprovider:char=b datcollate$=C datctype$=C.UTF-8 "
      "datlocale$=C.UTF-8 daticurules$ datistemplate? datallowconn?=1 datconnlimit:int4=-1 datlastsysoid=16383 "
      "dattablespace datacl:text[]",
      [](const auto&, const Client& client, CatalogRows& out) { out.push_back({{"datname", client.given.database}}); });
  add_table(
      all, "pg_roles",
      "rolname:name rolsuper? rolinherit?=1 rolcreaterole? rolcreatedb? rolcanlogin?=1 rolreplication? "
      "rolconnlimit:int4=-1 rolpassword$ rolvaliduntil:timestamptz rolbypassrls? rolconfig:text[] oid=10",
      [](const SessionState& session, const auto&, CatalogRows& out) { out.push_back({{"rolname", session.user}}); });
  add_table(
      all, "pg_user", "usename:name usesysid=10 usecreatedb? usesuper? userepl? usebypassrls?",
      [](const SessionState& session, const auto&, CatalogRows& out) { out.push_back({{"usename", session.user}}); });
  add_table(all, "pg_am", "oid=2 amname:name=heap amtype:char=t",
            [](const auto&, const auto&, CatalogRows& out) { out.emplace_back(); });
  add_table(all, "pg_settings",
            "name$ setting$ unit$ category$ short_desc$ context$=user vartype$=string source$=default",
            [](const auto&, const Client& client, CatalogRows& out) {
              for (const auto& [name, value] : client.given.settings)
                out.push_back({{"name", name}, {"setting", value}});
            });
}

}  // namespace

const CatalogTable* find_catalog_table(const std::string& name) {
  static const CatalogTables tables = [] {
    CatalogTables all;
    for (const auto add : {add_empty_tables, add_relation_tables, add_information_schema, add_system_tables}) add(all);
    return all;
  }();
  const auto found = tables.find(name);
  return found != tables.end() ? &found->second : nullptr;
}

}  // namespace lochan::engine::pg
