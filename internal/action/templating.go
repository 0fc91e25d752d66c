package action

func templatingKinds() []Kind { return nil }
