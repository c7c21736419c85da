"""Pure builders, from values to SQL text. Nothing here connects to anything."""
