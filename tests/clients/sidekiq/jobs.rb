# frozen_string_literal: true

require 'sidekiq'

Redis.silence_deprecations = true
Sidekiq.logger.level = Logger::ERROR
Sidekiq.options[:poll_interval_average] = 0.1

# Notes that it ran, and when.
class Note
  include Sidekiq::Worker

  def perform(list, word)
    Sidekiq.redis { |redis| redis.rpush(list, word || Time.now.to_f) }
  end
end

# Fails until it has been tried so many times.
class Flaky
  include Sidekiq::Worker
  sidekiq_options queue: 'urgent', retry: 1

  def perform(counter, needed)
    raise 'not yet' if Sidekiq.redis { |redis| redis.incr(counter) } < needed
  end
end

# Is still running when its process is told to stop.
class Endless
  include Sidekiq::Worker

  def perform
    Sidekiq.redis { |redis| redis.set('endless', 'running') }
    sleep
  end
end
