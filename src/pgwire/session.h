#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>

#include "pgwire/insert_batch.h"
#include "pgwire/settings.h"

namespace lochan::pgwire {

// A request to cancel comes on a connection of its own, with the key that the other was given. Thread-safe.
class CancelKeys {
 public:
  using Flag = std::shared_ptr<std::atomic<bool>>;
  std::uint64_t add(const Flag& flag);  // It lasts as long as the flag.
  void cancel(std::uint64_t key);

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, Flag::weak_type> flags_;
};

// One client, from its first message to its last. session.cpp has the messages. The other session_*.cpp have the
// statements about the connection, about transactions, and COPY.
class Session {
 public:
  Session(Link& link, Backend& backend, CancelKeys& keys) : link_(link), backend_(backend), keys_(keys) {}

  void run();

 private:
  enum class Block : char { none = 'I', open = 'T', failed = 'E' };
  struct Prepared {
    std::shared_ptr<const Statement> statement;
    std::vector<std::uint32_t> oids;
    std::optional<std::vector<model::PostgresColumn>> columns;  // Once it has been described.
  };
  struct Received {
    char kind = 0;
    std::string body;
  };
  struct Savepoint {
    std::string name;
    SessionSettings::Changes settings;
  };

  std::string read_body(std::size_t bytes_max);
  Received read_message();
  Received next_message();
  bool is_last_before_sync(bool is_executing);
  void send(std::string_view bytes);
  void send(const Message& message) { send(message.framed()); }
  void flush();
  void notify(std::string_view severity, const char* state, std::string_view text);
  void fail(const Error& error, std::string_view severity);
  void say_ready();

  bool start();
  void sign_in(Fields fields, std::uint32_t minor_version);
  void take(char kind, Fields fields);
  void query(const std::string& sql);
  void parse(Fields fields);
  void bind(Fields fields);
  void describe_statement(Prepared& prepared);
  Prepared& find_prepared(const std::string& name);
  std::shared_ptr<Portal> find_portal(const std::string& name);
  void keep_portal(const std::string& name, std::shared_ptr<Portal> portal);

  Answer ask_backend(const Portal& portal, bool only_describes);
  void require_sound_block(const Statement& statement) const;
  Message describe(Portal& portal);
  void execute(Portal& portal, std::int64_t rows_max);

  bool add_to_batch(Portal& portal);  // False if it must run by itself.
  void run_batch();
  std::int64_t change(Portal& portal);  // These two return the number of rows.
  std::int64_t send_rows(Portal& portal, std::int64_t rows_max);

  // Those that return a text return the statement's tag.
  static bool is_own(const Statement& statement);
  bool show(Portal& portal);  // False if it is no SHOW of a setting.
  std::string execute_own(Portal& portal);
  std::string set(const Statement& statement);
  std::string declare(const Portal& portal);
  std::string fetch(const Portal& portal);
  std::string copy(const Portal& portal);
  std::optional<std::string> take_copied();

  std::string begin(const Statement& statement);
  std::string end(const Statement& statement);
  std::string savepoint(const Statement& statement);
  void set_transaction_modes(const Statement& statement, bool is_default);
  void enter_transaction();
  void end_transaction(bool commits);

  Link& link_;
  Backend& backend_;
  CancelKeys& keys_;
  CancelKeys::Flag is_cancelled_ = std::make_shared<std::atomic<bool>>(false);
  std::string out_;
  model::PostgresClient identity_;
  SessionSettings settings_;
  Block block_ = Block::none;
  bool has_transaction_ = false;  // The backend has one. Outside a block, it lasts until the client is told "ready".
  bool has_locked_ = false;       // It has read FOR UPDATE, or the like.
  bool is_alone_ = true;          // The statement at hand is the only one of its message or batch to need a worker.
  std::optional<Time> transaction_start_;
  SessionSettings::Changes settings_before_;  // As the transaction found them.
  std::vector<Savepoint> savepoints_;
  std::set<std::string> temporary_tables_;
  std::deque<Received> ahead_;
  InsertBatch batch_;
  std::string after_batch_;   // What is sent once the batch has succeeded.
  bool awaits_sync_ = false;  // After an error in the extended protocol.
  std::map<std::string, Prepared> prepared_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
};

}  // namespace lochan::pgwire
