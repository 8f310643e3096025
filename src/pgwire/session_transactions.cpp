#include <format>

#include "base/text.h"
#include "pgwire/session.h"

namespace lochan::pgwire {

void Session::enter_transaction() {
  if (!std::exchange(has_transaction_, true)) backend_.begin();
}

// What the statements before it in the same message did becomes part of it.
std::string Session::begin(const Statement& statement) {
  if (std::exchange(block_, Block::open) == Block::open) notify("WARNING", "25001", "There is a transaction already.");
  enter_transaction();
  set_transaction_modes(statement, false);
  return statement.has(0, "start") ? "START TRANSACTION" : "BEGIN";
}

void Session::set_transaction_modes(const Statement& statement, bool is_default) {
  const std::string prefix = is_default ? "default_transaction_" : "transaction_";
  if (statement.has(2, "snapshot")) throw SqlError(not_supported, "Sharing a transaction's snapshot is not supported.");
  for (std::size_t i = 0; i + 1 < statement.tokens.size(); ++i) {
    if (statement.has(i, "level")) settings_.set(prefix + "isolation", statement.tokens[i + 1].value, false);
    if (statement.has(i, "read only") || statement.has(i, "read write"))
      settings_.set(prefix + "read_only", statement.has(i + 1, "only") ? "on" : "off", false);
  }
}

std::string Session::end(const Statement& statement) {
  if (statement.has(1, "to") || statement.has(2, "to")) return savepoint(statement);
  if (statement.has(1, "prepared")) throw SqlError(not_supported, "A commit in two phases is not supported.");
  const bool commits = block_ != Block::failed && (statement.has(0, "commit") || statement.has(0, "end"));
  const bool chains = statement.has(1, "and chain") || statement.has(2, "and chain");
  if (block_ == Block::none) notify("WARNING", "25P01", "There is no transaction.");
  const SessionSettings::Values before = settings_.all();
  block_ = Block::none;
  end_transaction(commits);
  transaction_start_ = now();
  if (chains) {
    block_ = Block::open;
    enter_transaction();
    for (const char* mode : {"transaction_isolation", "transaction_read_only"})
      settings_.set(mode, before.at(mode), true);
  }
  return commits ? "COMMIT" : "ROLLBACK";
}

std::string Session::savepoint(const Statement& statement) {
  constexpr std::size_t savepoints_max = 10'000;
  if (block_ == Block::none) throw SqlError("25P01", "A savepoint needs a transaction.");
  if (statement.tokens.size() < 2) throw bad_syntax(statement);
  const std::string& name = statement.tokens.back().value;
  if (statement.has(0, "savepoint")) {
    if (savepoints_.size() == savepoints_max)
      throw SqlError("54000", "The transaction has too many savepoints.", "Release some.");
    savepoints_.push_back({name, settings_.changes});
    backend_.add_savepoint();
    return "SAVEPOINT";
  }
  const auto found = std::ranges::find_last(savepoints_, name, &Savepoint::name);
  if (found.empty()) throw SqlError("3B001", std::format("There is no savepoint {}.", excerpt(name)));
  const std::size_t place = found.begin() - savepoints_.begin();
  if (statement.has(0, "release")) {
    savepoints_.resize(place);
    backend_.keep_savepoints(place);
    return "RELEASE";
  }
  savepoints_.resize(place + 1);
  backend_.roll_back_to(place);
  settings_.changes = savepoints_.back().settings;
  block_ = Block::open;
  return "ROLLBACK";
}

void Session::end_transaction(bool commits) {
  // No lock is taken, so what it would have guarded is checked instead.
  const bool is_serializable =
      std::exchange(has_locked_, false) || settings_.get("transaction_isolation") == "serializable";
  std::erase_if(portals_, [](const auto& each) { return !each.second->outlasts_transaction; });
  savepoints_.clear();
  transaction_start_.reset();
  // Until the commit has succeeded, the settings are as after a rollback.
  SessionSettings::Values changed = std::exchange(settings_.changes, settings_before_).session;
  if (std::exchange(has_transaction_, false)) commits ? backend_.commit(is_serializable) : backend_.roll_back();
  if (commits) settings_.changes = settings_before_ = {.session = std::move(changed)};
}

}  // namespace lochan::pgwire
