"""The providers that can be chosen by name."""

from dataclasses import dataclass

from orbitwell_common.kv.provider import Protocol


@dataclass(frozen=True)
class Preset:
    name: str
    base_url: str
    keys_page: str | None
    """Where a person makes a key. None for one that needs no key."""
    protocol: Protocol = "openai"
    key_check: str | None = None
    """A route that demands the key, for a provider that lists its models to anyone."""


PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1", "https://platform.openai.com/api-keys"),
    "anthropic": Preset(
        "Anthropic", "https://api.anthropic.com/v1", "https://console.anthropic.com/settings/keys", "anthropic"
    ),
    "gemini": Preset(
        "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "https://aistudio.google.com/apikey"
    ),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com", "https://platform.deepseek.com/api_keys"),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", "https://openrouter.ai/keys", key_check="key"),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", None),
}
