"""Long tables with time stamps, laid on a grid for a fleet of forecasters."""
