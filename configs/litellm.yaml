# Add this to LiteLLM's config. It then sends each finished call to Breakeven, in batches.
litellm_settings:
  callbacks: ["breakeven"]

callback_settings:
  breakeven:
    callback_type: generic_api
    endpoint: http://127.0.0.1:8400/v1/observations
    # LiteLLM deletes a batch that it cannot deliver. These waits double, and outlast a restart of the router.
    max_retries: 6
    retry_delay: 1
    # One of the router's client keys. If it has none, write `headers: {}`.
    headers: { api-key: os.environ/ROUTER_KEY }
