"""What a tokenizer and a chat template do: the ids of fixed texts, and the prompts of fixed chats."""
