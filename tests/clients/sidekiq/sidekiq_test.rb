# frozen_string_literal: true

require 'minitest/autorun'
require 'timeout'
require_relative 'jobs'
require 'sidekiq/api'

# One Sidekiq process, from its start to its stop, as its own API sees it.
class SidekiqTest < Minitest::Test
  def setup
    @redis = Redis.new
    # It must wait longer than a fetch blocks, or its own threads take the job that it puts back.
    command = %W[ruby -S sidekiq -r #{__dir__}/jobs.rb -c 5 -t 4 -q urgent -q default]
    @process = spawn(*command, out: File::NULL)
  end

  def teardown
    stop('KILL') if @process
  end

  def test_a_day_of_work
    run_many
    run_later
    retry_and_bury
    stop_in_mid_job
  end

  private

  def wait_until
    Timeout.timeout(60) do
      sleep 0.02 until (found = yield)
      found
    end
  end

  def stop(signal)
    Process.kill(signal, @process)
    Process.wait2(@process).last.tap { @process = nil }
  end

  def run_many
    Sidekiq::Client.push_bulk('class' => Note, 'args' => (1..300).map { |n| ['many', n] })
    wait_until { @redis.llen('many') == 300 }
    assert_equal (1..300).to_a, @redis.lrange('many', 0, -1).map(&:to_i).sort
    assert_equal 5, wait_until { Sidekiq::ProcessSet.new.first }['concurrency']
  end

  def run_later
    due = Time.now.to_f + 1
    Note.perform_at(due, 'later', nil)
    distant = Note.perform_in(3600, 'later', 0)
    assert_operator wait_until { @redis.lpop('later') }.to_f, :>=, due
    assert_equal [distant], Sidekiq::ScheduledSet.new.map(&:jid)
  end

  # The first retry is 15 seconds away, so ask for it as the web interface does.
  def retry_and_bury
    Flaky.perform_async('mended', 2)
    hopeless = Flaky.perform_async('hopeless', 9)
    wait_until { Sidekiq::RetrySet.new.size == 2 }
    Sidekiq::RetrySet.new.to_a.each(&:add_to_queue)
    assert_equal 'not yet', wait_until { Sidekiq::DeadSet.new.find_job(hopeless) }['error_message']
    wait_until { @redis.mget('mended', 'hopeless') == %w[2 2] }
  end

  def stop_in_mid_job
    endless = Endless.perform_async
    wait_until { @redis.get('endless') }
    assert_predicate stop('TERM'), :success?
    assert_equal [endless], Sidekiq::Queue.new.map(&:jid)
    assert_operator Sidekiq::Stats.new.processed, :>=, 305
  end
end
