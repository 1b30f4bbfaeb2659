// Gaining and losing trust in what is read.
#include "parser/session.h"

namespace keyheat {

[[gnu::noinline]] void Session::on_pause(const Arrival& arrival) {
  if (state_->paired || awaits_reply(arrival.received) || passed_over_ > 0) return;
  trial_.on_balance(arrival.ended);
  if (state_->confirmed && trial_.is_won(arrival.ended)) trust();
}

void Session::on_tick(Nanos now) {
  // A reply may take minutes, and the access must not wait for it. Those told before are at the front.
  const std::span<Request> requests = queue_.requests();
  for (auto request = requests.rbegin(); request != requests.rend(); ++request) {
    if (request->keys > 0 && queue_.keys(*request).back().told) break;
    tell_request(*request);
    request->usual = false;
  }
  if (state_->paired || !state_->confirmed) return;
  if (trial_.is_won(now)) return trust();
  const bool may_block = !queue_.empty() && (queue_.front().sure || queue_.front().command->blocks);
  if (trial_.is_stale(now) && !may_block) lose_replies(Trial::Start::kLate);
}

void Session::confirm() {
  state_->confirmed = true;
  held_requests_.release(state_->peer, sink_);
  health_[Stat::kUnpairedCommands] += std::exchange(unpaired_if_real_, 0);
  if (std::exchange(lost_write_if_real_, false)) report_lost_write();
  if (state_->paired) trust();
}

uint64_t Session::refute() {
  lose_replies(Trial::Start::kAfterLoss);
  const uint64_t bytes = held_requests_.command_bytes();
  held_requests_.discard(state_->peer, nullptr);
  unpaired_if_real_ = 0;
  lost_write_if_real_ = false;
  state_->replies_off = state_->skips_reply = false;
  return bytes;
}

void Session::trust() {
  state_->paired = true;
  holds_write_ = false;
  held_replies_.release(state_->peer, sink_);
  for (Request& request : queue_.requests()) request.sure = true;
}

void Session::doubt(Trial::Start start) {
  state_->paired = false;
  trial_.restart(start);
  const size_t answers = held_replies_.discard(state_->peer, state_->confirmed ? &sink_ : &held_requests_);
  (state_->confirmed ? health_[Stat::kUnpairedCommands] : unpaired_if_real_) += answers;
  if (queue_.empty() || !queue_.front().sure) drop_transaction();
  if (std::exchange(holds_write_, false)) report_lost_write();
}

void Session::report_lost_write() {
  if (state_->confirmed || (!queue_.empty() && queue_.front().sure)) {
    sink_.on_possible_lost_write(state_->peer);
  } else {
    lost_write_if_real_ = true;
  }
}

void Session::drop_transaction() {
  if (transaction_.has_write()) report_lost_write();
  transaction_.pop_all();
}

void Session::on_close() {
  // The server discards an open transaction, a command that is still blocked, and all that waits behind it.
  if (queue_.empty()) transaction_.pop_all();
  if (queue_.empty() || !queue_.front().command->blocks || passed_over_ > 0) return;
  holds_write_ = false;
  drop_unanswered(false);
}

void Session::drop_unanswered(bool may_have_run) {
  mget_.open = exec_.open = false;
  drop_transaction();
  if (may_have_run && queue_.has_write()) report_lost_write();
  for (; !queue_.empty(); queue_.pop()) {
    const Request& request = queue_.front();
    tell_unanswered(request);
    if (request.command->role == Role::kSelect) state_->database = kUnknownDatabase;
    if (request.command->role == Role::kClient || request.command->role == Role::kHello)
      apply(queue_, request);
    if (!request.silent) ++(is_real(request) ? health_[Stat::kUnpairedCommands] : unpaired_if_real_);
  }
}

void Session::lose_requests(Trial::Start start) {
  decide();
  // Those that were sure stay so: their replies come first.
  if (!queue_.empty() && !queue_.requests().back().sure) drop_unanswered();
  doubt(start);
  state_->confirmed = false;
  state_->database = kUnknownDatabase;
}

void Session::lose_replies(Trial::Start start) {
  drop_unanswered();
  passed_over_ = 0;
  state_->subscribed = false;  // Its end may have been lost.
  doubt(start);
}

void Session::decide() {
  if (state_->paired) return;
  if (state_->confirmed && trial_.is_plausible()) return trust();
  if (!held_replies_.empty()) lose_replies(Trial::Start::kAfterLoss);
}

void Session::shed() {
  if (mget_.open || exec_.open) return lose_replies(Trial::Start::kAfterLoss);
  passed_over_ += static_cast<size_t>(std::ranges::count(queue_.requests(), false, &Request::silent));
  drop_unanswered();
}

}  // namespace keyheat
