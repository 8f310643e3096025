#include "pgwire/session.h"

#include <format>
#include <ranges>

#include "base/ids.h"
#include "base/text.h"
#include "dialect/values/binary.h"
#include "pgwire/stand_ins.h"

namespace lochan::pgwire {
namespace {

constexpr std::uint32_t cancel_request = 80'877'102, tls_request = 80'877'103, gss_request = 80'877'104;
constexpr std::size_t opening_bytes_max = 10'000, message_bytes_max = 16U << 20U, unsent_bytes_max = 64U << 10U;
constexpr std::size_t prepared_max = 10'000, portals_max = 256;

std::vector<bool> read_formats(Fields& fields) {
  std::vector<bool> are_binary;
  for (auto count = fields.number<std::uint16_t>(); count > 0; --count)
    are_binary.push_back(fields.number<std::uint16_t>() != 0);
  return are_binary;
}

std::string text_of_parameter(std::uint32_t oid, std::string_view bytes) {
  // A client may send a text in binary and leave its type open.
  const auto type = oid == 0 ? dialect::Oid::text : dialect::Type::of_oid(oid);
  if (!type)
    throw SqlError(not_supported, std::format("A binary parameter of the type {} is not supported.", oid),
                   "Send it as text.");
  return dialect::text_of_binary(*type, bytes);
}

bool asks_for_lock(const Statement& statement) {
  return std::ranges::any_of(std::views::iota(0UZ, statement.tokens.size()), [&](std::size_t place) {
    const auto follows = [&](const char* words) { return statement.has(place + 1, words); };
    return statement.has(place, "for") &&
           std::ranges::any_of(std::array{"update", "no key update", "share", "key share"}, follows);
  });
}

// The name of the table that the statement makes, if that is temporary.
std::optional<std::string> temporary_table_of(const Statement& statement) {
  std::size_t place = statement.has(1, "local") ? 2 : 1;
  if (!statement.has(0, "create") || (!statement.has(place, "temp") && !statement.has(place, "temporary")))
    return std::nullopt;
  place += statement.has(place + 2, "if not exists") ? 5 : 2;
  while (place + 2 < statement.tokens.size() && statement.tokens[place + 1].value == ".") place += 2;
  return place < statement.tokens.size() ? statement.tokens[place].value : "";
}

}  // namespace

std::uint64_t CancelKeys::add(const Flag& flag) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(flags_, [](const auto& each) { return each.second.expired(); });
  return flags_.emplace(random_positive(), flag).first->first;
}

void CancelKeys::cancel(std::uint64_t key) {
  const std::scoped_lock lock(mutex_);
  if (const Flag flag = flags_.contains(key) ? flags_[key].lock() : nullptr) *flag = true;
}

std::string Session::read_body(std::size_t bytes_max) {
  std::string body(4, '\0');
  link_.read(body);
  const auto size = Fields(body).number<std::uint32_t>();
  if (size < 4 || size > bytes_max)
    throw Broken(protocol_violation,
                 std::format("A message must have 4 to {}.", counted(static_cast<std::int64_t>(bytes_max), "byte")));
  body.resize(size - 4);
  link_.read(body);
  return body;
}

Session::Received Session::read_message() {
  Received message;
  link_.read({&message.kind, 1});
  if (message.kind != 'X') message.body = read_body(message_bytes_max);
  return message;
}

Session::Received Session::next_message() {
  if (ahead_.empty()) return read_message();
  Received message = std::move(ahead_.front());
  ahead_.pop_front();
  return message;
}

// Until it sends Sync or Flush, a client expects no answer, so it cannot be waiting for one.
bool Session::is_last_before_sync(bool is_executing) {
  constexpr std::size_t ahead_max = 4;
  bool has_own = is_executing;
  for (std::size_t place = 0; place < ahead_max; ++place) {
    if (place == ahead_.size()) ahead_.push_back(read_message());
    const char kind = ahead_[place].kind;
    if (kind == 'S') return true;
    if (kind != 'C' && (kind != 'E' || std::exchange(has_own, true))) return false;
  }
  return false;
}

void Session::send(std::string_view bytes) {
  (batch_.is_empty() ? out_ : after_batch_) += bytes;
  if (out_.size() >= unsent_bytes_max) flush();
}

void Session::flush() {
  link_.write(out_);
  out_.clear();
}

void Session::notify(std::string_view severity, const char* state, std::string_view text) {
  send(report('N', severity, state, text));
}

void Session::fail(const Error& error, std::string_view severity) {
  // The transaction fails, so the rows that wait need never be written.
  batch_ = {};
  send(std::exchange(after_batch_, {}));
  send(report(severity, error));
  portals_.erase("");  // Its query may still run, and would do so until the transaction ends.
  if (block_ == Block::none) {
    end_transaction(false);
  } else {
    block_ = Block::failed;
  }
  flush();
}

void Session::say_ready() {
  try {
    run_batch();
    if (block_ == Block::none) end_transaction(true);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unauthenticated) throw;
    fail(error, "ERROR");
  }
  send(settings_.news());
  send(Message('Z').number(static_cast<char>(block_)));
  flush();
}

void Session::run() {
  try {
    if (!start()) return;
    for (Received message; (message = next_message()).kind != 'X';) {
      const char kind = message.kind;
      *is_cancelled_ = false;
      if (awaits_sync_ && kind != 'S') continue;
      if (!transaction_start_) transaction_start_ = now();
      try {
        take(kind, Fields(message.body));
      } catch (const Broken&) {
        throw;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::unauthenticated || link_.has_left()) throw;
        fail(error, "ERROR");
        awaits_sync_ = kind != 'Q';
      }
      if (kind == 'Q') say_ready();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unreachable) fail(error, "FATAL");
  }
}

bool Session::start() {
  // A client may ask for each kind of encryption once.
  for (int requests = 0; requests < 3; ++requests) {
    const std::string body = read_body(opening_bytes_max);
    Fields fields(body);
    const auto version = fields.number<std::uint32_t>();
    if (version == cancel_request) {
      keys_.cancel(fields.number<std::uint64_t>());
      return false;
    }
    if (version == tls_request) {
      link_.offer_tls();
    } else if (version == gss_request) {
      link_.write("N");
    } else if (version >> 16U == 3) {
      sign_in(fields, version & 0xffffU);
      return true;
    } else {
      break;
    }
  }
  throw SqlError(not_supported, "This is not version 3 of PostgreSQL's protocol.");
}

void Session::sign_in(Fields fields, std::uint32_t minor_version) {
  if (!link_.is_private())
    throw SqlError("28000", "From another machine, the token may travel only under TLS.",
                   "Connect with sslmode=verify-full.");
  std::map<std::string, std::string> given;
  for (std::string name; !(name = fields.text()).empty();) given[to_lower(name)] = fields.text();
  std::vector<std::string> extensions;
  for (const auto& each : given) {
    if (each.first.starts_with("_pq_.")) extensions.push_back(each.first);
  }
  if (minor_version > 0 || !extensions.empty()) {
    Message ours('v');
    ours.number<std::uint32_t>(3U << 16U).number(static_cast<std::uint32_t>(extensions.size()));
    for (const std::string& name : extensions) ours.text(name);
    send(ours);
  }
  // Only a token's hash is kept, so the token itself must be sent.
  send(Message('R').number<std::uint32_t>(3));
  flush();
  char kind = 0;
  link_.read({&kind, 1});
  if (kind != 'p') throw SqlError(protocol_violation, "A password was expected.");
  const std::string database =
      backend_.sign_in(given["user"], Fields(read_body(opening_bytes_max)).text(), given["database"]);
  const std::uint64_t key = keys_.add(is_cancelled_);
  identity_ = {.database = database, .process_id = static_cast<std::int64_t>(key >> 32U)};
  for (std::string option : split(given["options"], ' ')) {
    if (option.starts_with("-c") || option.starts_with("--")) option.erase(0, 2);
    if (option.contains('=')) given[to_lower(option.substr(0, option.find('=')))] = option.substr(option.find('=') + 1);
  }
  for (const char* name : {"user", "database", "options"}) given.erase(name);
  send(Message('R').number<std::uint32_t>(0));
  for (const auto& [name, value] : given) settings_.set_at_start(name, value);
  send(Message('K').number(key));
  link_.end_handshake();
  say_ready();
}

void Session::take(char kind, Fields fields) {
  switch (kind) {
    case 'Q':
      query(fields.text());
      break;
    case 'P':
      parse(fields);
      break;
    case 'B':
      bind(fields);
      break;
    case 'D':
      if (fields.number<char>() == 'S') {
        describe_statement(find_prepared(fields.text()));
      } else {
        is_alone_ = block_ != Block::none || is_last_before_sync(false);
        send(describe(*find_portal(fields.text())));
      }
      break;
    case 'E': {
      const auto portal = find_portal(fields.text());
      is_alone_ = block_ != Block::none || is_last_before_sync(true);
      if (!add_to_batch(*portal)) execute(*portal, std::max(fields.number<std::int32_t>(), 0));
      break;
    }
    case 'C':
      std::ignore = fields.number<char>() == 'S' ? prepared_.erase(fields.text()) : portals_.erase(fields.text());
      send(Message('3'));
      break;
    case 'H':
      run_batch();
      flush();
      break;
    case 'S':
      awaits_sync_ = false;
      say_ready();
      break;
    // What is left of a COPY that has failed.
    case 'd':
    case 'c':
    case 'f':
      break;
    default:
      throw Broken(protocol_violation, "A message is of a kind that Lochan does not take.");
  }
}

void Session::query(const std::string& sql) {
  std::vector<Statement> statements = split_statements(sql);
  if (statements.empty()) send(Message('I'));
  const bool has_change = std::ranges::any_of(
      statements, [](const Statement& each) { return each.has(0, "copy") || !each.writing_verb().empty(); });
  is_alone_ = (has_change ? std::ssize(statements) : std::ranges::count(statements, false, is_own)) < 2;
  for (Statement& statement : statements) {
    Portal portal;
    portal.statement = std::make_shared<const Statement>(std::move(statement));
    if (const std::string description = describe(portal).framed(); description.starts_with('T')) send(description);
    execute(portal, 0);
  }
}

void Session::parse(Fields fields) {
  const std::string name = fields.text();
  std::vector<Statement> statements = split_statements(fields.text());
  if (statements.size() > 1) throw SqlError("42601", "A prepared statement must be one statement.");
  if (!name.empty() && prepared_.contains(name))
    throw SqlError("42P05", std::format("The prepared statement {} exists already.", excerpt(name)));
  if (prepared_.size() >= prepared_max)
    throw SqlError("54000", "The connection has too many prepared statements.", "Close some.");
  Prepared prepared;
  for (auto count = fields.number<std::uint16_t>(); count > 0; --count)
    prepared.oids.push_back(fields.number<std::uint32_t>());
  if (!statements.empty()) {
    prepared.oids.resize(std::max(prepared.oids.size(), statements[0].parameter_count()));
    prepared.statement = std::make_shared<const Statement>(std::move(statements[0]));
  }
  prepared_[name] = std::move(prepared);
  send(Message('1'));
}

void Session::bind(Fields fields) {
  const std::string name = fields.text();
  const Prepared& prepared = find_prepared(fields.text());
  const std::vector<bool> are_binary = read_formats(fields);
  const std::size_t count = fields.number<std::uint16_t>();
  if (count != prepared.oids.size() || (are_binary.size() > 1 && are_binary.size() != count))
    throw SqlError(protocol_violation,
                   std::format("The statement has {}.", counted(std::ssize(prepared.oids), "parameter")));
  auto portal = std::make_shared<Portal>();
  portal->statement = prepared.statement;
  portal->promised_columns = prepared.columns;
  for (std::size_t i = 0; i < count; ++i) {
    portal->parameters.push_back({.oid = prepared.oids[i]});
    const auto size = fields.number<std::int32_t>();
    if (size == -1) continue;
    const std::string_view bytes = fields.bytes(static_cast<std::size_t>(size));
    const bool is_binary = !are_binary.empty() && are_binary[std::min(i, are_binary.size() - 1)];
    const std::string text = is_binary ? text_of_parameter(prepared.oids[i], bytes) : std::string(bytes);
    if (!is_utf8(text) || text.contains('\0'))
      throw SqlError("22021", std::format("The parameter ${} is not UTF-8 text.", i + 1));
    portal->parameters.back().text = text;
  }
  for (const bool is_binary : read_formats(fields)) portal->formats.push_back(is_binary ? 1 : 0);
  keep_portal(name, std::move(portal));
  send(Message('2'));
}

// From here on the parameters have the types that the client was told.
void Session::describe_statement(Prepared& prepared) {
  Portal portal;
  portal.statement = prepared.statement;
  for (const std::uint32_t oid : prepared.oids) portal.parameters.push_back({.oid = oid});
  std::optional<Message> columns;
  const bool changes = portal.statement && !portal.statement->writing_verb().empty();
  if (!portal.statement || is_own(*portal.statement) || (changes && !std::ranges::contains(prepared.oids, 0U)) ||
      show(portal)) {
    columns = describe(portal);
  } else {
    require_sound_block(*portal.statement);
    Answer answer = ask_backend(portal, true);
    for (auto&& [oid, inferred] : std::views::zip(prepared.oids, answer.parameter_oids))
      oid = static_cast<std::uint32_t>(inferred);
    if (changes) answer.columns.reset();
    prepared.columns = answer.columns;
    columns = describe_columns(answer, {});
  }
  Message parameters('t');
  parameters.number(static_cast<std::uint16_t>(prepared.oids.size()));
  for (const std::uint32_t oid : prepared.oids)
    parameters.number<std::uint32_t>(oid != 0 ? oid : std::to_underlying(dialect::Oid::text));
  send(parameters);
  send(*columns);
}

Session::Prepared& Session::find_prepared(const std::string& name) {
  if (!prepared_.contains(name))
    throw SqlError("26000", std::format("There is no prepared statement {}.", excerpt(name)));
  return prepared_[name];
}

std::shared_ptr<Portal> Session::find_portal(const std::string& name) {
  if (!portals_.contains(name)) throw SqlError("34000", std::format("There is no cursor {}.", excerpt(name)));
  return portals_[name];
}

void Session::keep_portal(const std::string& name, std::shared_ptr<Portal> portal) {
  if (!name.empty() && portals_.contains(name))
    throw SqlError("42P03", std::format("The cursor {} exists already.", excerpt(name)));
  if (portals_.size() >= portals_max)
    throw SqlError("54000", "The connection has too many open cursors.", "Close some.");
  portals_[name] = std::move(portal);
}

Answer Session::ask_backend(const Portal& portal, bool only_describes) {
  run_batch();
  model::PostgresClient client = identity_;
  client.search_path = settings_.search_path();
  if (!temporary_tables_.empty()) client.search_path.emplace(client.search_path.begin(), model::temporary_schema);
  client.temporary_tables = std::ranges::to<Texts>(temporary_tables_);
  client.transaction_start = transaction_start_.value_or(now());
  client.copy = portal.copy;
  client.copied_columns = portal.copied_columns;
  client.settings = settings_.all();
  client.parameters = portal.parameters;
  client.formats = portal.formats;
  client.only_describes = only_describes;
  client.may_write = !portal.statement->writing_verb().empty();
  const auto limit = settings_.time_limit();
  const Deadline end = limit ? deadline_in(*limit) : Deadline::max();
  const auto is_unwanted = [this, end] {
    return *is_cancelled_ || std::chrono::steady_clock::now() >= end || link_.has_left();
  };
  if (!only_describes && !is_alone_) enter_transaction();
  has_locked_ = has_locked_ || asks_for_lock(*portal.statement);
  Answer answer = backend_.run(
      stand_in_for(*portal.statement), client,
      {.is_unwanted = is_unwanted, .flush = [this] { flush(); }, .take_copied = [this] { return take_copied(); }});
  for (const model::ChangedSetting& each : answer.changed_settings) settings_.set(each.name, each.value, each.is_local);
  // The client would read the rows as the types that it was told.
  const auto type_of = &model::PostgresColumn::oid;
  if (portal.promised_columns && answer.columns &&
      !std::ranges::equal(*portal.promised_columns, *answer.columns, {}, type_of, type_of))
    throw SqlError(not_supported, "cached plan must not change result type", "Prepare the statement again.");
  return answer;
}

bool Session::add_to_batch(Portal& portal) {
  if (block_ == Block::failed || (block_ == Block::none && is_alone_ && batch_.is_empty()) ||
      !InsertBatch::takes(portal))
    return false;
  enter_transaction();
  if (!batch_.has_room_for(portal)) run_batch();
  batch_.add(portal);
  portal.answer.emplace();
  send(Message('C').text("INSERT 0 1"));
  return true;
}

void Session::run_batch() {
  if (batch_.is_empty()) return;
  const std::string answers = std::exchange(after_batch_, {});
  Portal all = batch_.take_all();
  change(all);
  send(answers);
}

std::int64_t Session::change(Portal& portal) {
  if (portal.answer) throw SqlError("55000", "The statement has been executed already.");
  if (settings_.get("transaction_read_only") == "on") throw SqlError("25006", "The transaction is read-only.");
  const Statement& statement = *portal.statement;
  if (const auto changes = single_changes_of(statement); !changes.empty()) {
    enter_transaction();
    for (const std::string& sql : changes) {
      Portal part;
      part.statement = only_statement(sql);
      change(part);
    }
    return portal.answer.emplace().rows_written;
  }
  const auto temporary = temporary_table_of(statement);
  if (temporary && block_ == Block::none && is_alone_)
    throw SqlError(not_supported, "A temporary table lasts only as long as its transaction.", "Send BEGIN first.");
  const std::int64_t rows = portal.answer.emplace(ask_backend(portal, false)).rows_written;
  if (temporary) temporary_tables_.insert(*temporary);
  // Its name then means a lasting table again.
  const std::size_t name = statement.has(2, "if exists") ? 4 : 2;
  if (statement.has(0, "drop table") && name + 1 == statement.tokens.size() && savepoints_.empty())
    temporary_tables_.erase(statement.tokens[name].value);
  return rows;
}

std::int64_t Session::send_rows(Portal& portal, std::int64_t rows_max) {
  return portal.take_rows(rows_max, [&](std::string_view messages) {
    if (*is_cancelled_) throw Error(ErrorKind::cancelled, "The query was cancelled.");
    send(messages);
  });
}

void Session::require_sound_block(const Statement& statement) const {
  const auto is_verb = [&](const char* verb) { return statement.has(0, verb); };
  if (block_ == Block::failed && std::ranges::none_of(std::array{"rollback", "abort", "commit", "end"}, is_verb))
    throw SqlError("25P02", "The transaction has failed, so statements are ignored until it ends.");
}

// A query runs here, since only that tells its columns.
Message Session::describe(Portal& portal) {
  if (!portal.statement || portal.answer) return portal.description();
  const Statement& statement = *portal.statement;
  require_sound_block(statement);
  if (statement.has(0, "fetch")) return find_portal(statement.tokens.back().value)->description();
  if (!show(portal) && !is_own(statement) && statement.writing_verb().empty())
    portal.answer = ask_backend(portal, false);
  return portal.description();
}

void Session::execute(Portal& portal, std::int64_t rows_max) {
  run_batch();
  if (!portal.statement) {
    send(Message('I'));
    return;
  }
  const Statement& statement = *portal.statement;
  require_sound_block(statement);
  std::string tag = statement.writing_verb();
  if (is_own(statement) && !portal.answer) {
    tag = execute_own(portal);
  } else if (!tag.empty()) {
    const std::int64_t rows = change(portal);
    if (tag == "CREATE TABLE" && rows > 0) tag = "SELECT";
    if (!tag.contains(' ') && tag != "COMMENT") tag += std::format("{} {}", tag == "INSERT" ? " 0" : "", rows);
  } else {
    describe(portal);
    const std::int64_t rows = send_rows(portal, rows_max);
    if (rows_max != 0 && rows == rows_max) {
      send(Message('s'));
      return;
    }
    tag = statement.has(0, "show") ? "SHOW" : std::format("SELECT {}", rows);
  }
  send(Message('C').text(tag));
}

}  // namespace lochan::pgwire
