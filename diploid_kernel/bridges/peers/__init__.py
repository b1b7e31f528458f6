"""What the bridges to other agents share."""
