"""Teams: agents who cooperate to maximise their mean reward."""
