"""What the protobuf formats share."""
